from pakfs.cli import main

main()
