"""Write a mesh as binary glTF. Only `arrays` needs numpy, and only `pictures` needs Pillow."""
