"""Make Python encode file names as UTF-8, as archives and mounts do, whatever the locale says."""

import os
import sys


def restart_in_utf8_mode() -> None:
    """Run the command again if Python would encode names otherwise. It takes that choice only at start-up."""
    if os.name == "posix" and sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
