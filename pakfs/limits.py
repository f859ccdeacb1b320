"""What pakfs accepts of one archive. Each figure is well above what games ship."""

MAX_ENTRIES = 20_000_000
MAX_FOLDERS = 1_000_000
MAX_INDEX_BYTES = 1 << 30
MAX_BLOCK_BYTES = 64 << 20
MAX_PATH_BYTES = 4096
MAX_PATH_LEVELS = 256
MAX_NAME_BYTES = 255
