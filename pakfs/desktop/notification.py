"""Tell a user who has no terminal, through the first program that can."""

import contextlib
import html
import subprocess

_SECONDS = 5
_SERVICE = "org.freedesktop.Notifications"


def notify(title: str, text: str, icon: str) -> None:
    markup = html.escape(text, quote=False)  # names come from strangers, and a body may hold links
    commands = (
        # notify-send reads backslash escapes in the body.
        ["notify-send", "--app-name=pakfs", f"--icon={icon}", "--", title, markup.replace("\\", "\\\\")],
        [
            *("gdbus", "call", "--session", f"--dest={_SERVICE}", f"--method={_SERVICE}.Notify"),
            *("--object-path=/org/freedesktop/Notifications", "--", "pakfs", "0"),
            *(*map(_variant, (icon, title, markup)), "[]", "{}", "-1"),
        ],
        ["kdialog", f"--title={title}", f"--icon={icon}", f"--passivepopup={markup}"],
    )
    null = subprocess.DEVNULL
    for command in commands:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            subprocess.run(command, stdin=null, stdout=null, stderr=null, timeout=_SECONDS, check=True)
            return


def _variant(text: str) -> str:
    """Return a string in the notation of GVariant."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
