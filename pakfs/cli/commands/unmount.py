import click

from pakfs.cli.options import PATH, Command
from pakfs.mount.libfuse import require_linux
from pakfs.mount.unmount import unmount


@click.command("unmount", cls=Command)
@click.argument("directory", metavar="DIR", type=PATH)
@click.option("-z", "--lazy", is_flag=True, help="Detach a busy mount now; it ends with its last user.")
def command(directory: str, lazy: bool) -> None:
    """End a mount, even one whose daemon was killed. Also: umount.

    \b
    Example:
      pakfs unmount ~/mnt/game
    """
    require_linux()
    unmount(directory, lazy)
