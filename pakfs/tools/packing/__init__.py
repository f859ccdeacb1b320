"""`pakfs-build`: find what an input holds, choose the mount point and form, and write the pak."""
