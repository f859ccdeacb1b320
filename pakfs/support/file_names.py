"""Names in archives and in a mount are UTF-8, and names on disk must be too, whatever the locale says."""

import os
import sys


def restart_in_utf8_mode() -> None:
    """Run the command again if Python would encode names otherwise. It takes that choice only at start-up."""
    if os.name == "posix" and sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
