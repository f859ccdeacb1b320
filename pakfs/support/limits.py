"""What pakfs accepts of one archive. Each figure is well above what games ship."""

MAX_ENTRIES = 20_000_000
MAX_FOLDERS = 1_000_000
MAX_INDEX_BYTES = 1 << 30
MAX_BLOCK_BYTES = 64 << 20
MAX_PATH_BYTES = 4096
MAX_PATH_LEVELS = 256
MAX_NAME_BYTES = 255
MAX_RAW_PATH = 4 * MAX_PATH_BYTES  # as an archive spells it, before `..` is resolved and names are cut


# An index can share one long path among many folders and files, so a small one could spell out gigabytes.
def most_folder_text(archive_size: int) -> int:
    """Return how long the paths of all folders may be together."""
    return min((16 << 20) + 16 * archive_size, 256 << 20)


def most_file_text(archive_size: int) -> int:
    """Return how long the paths of all files, without their own names, may be together."""
    return (64 << 20) + 64 * archive_size
