"""The manual's pages, and the examples in them. The `follow` fixture types those."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from tests.helpers import games, maketexture
from tests.helpers.needs import need_program

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
INTRO = {"Game/Content/Movies/Intro.mp4": b"film"}
GAME = games.game_files() | INTRO
PAINTED = maketexture.picture(128, 128, seed=5)
# Lines for other programs, such as installers and scripts/, are not run.
_RUNNABLE = re.compile(r"(pakfs|pakfs-build|\$EDITOR|eval|grep|rm|mkdir|cp|jq|sed|msgmerge|git) ")


def text_of(page, *headings):
    """Return a page, or those of its sections."""
    text = (ROOT / page).read_text(encoding="utf-8")
    sections = {part.partition("\n")[0]: part for part in re.split(r"^##+ ", text, flags=re.MULTILINE)}
    return "".join(sections[heading] for heading in headings) if headings else text


def examples(page, language, *headings):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", text_of(page, *headings), re.DOTALL | re.MULTILINE)


def shell_lines(page, *headings):
    lines = (line.strip() for example in examples(page, "sh", *headings) for line in example.splitlines())
    return [line for line in lines if _RUNNABLE.match(line)]


def type_lines(mount, page, *headings):
    lines = shell_lines(page, *headings)
    assert lines
    for line in (line.replace(" /mnt/", " ~/mnt/") for line in lines):
        if line.startswith("pakfs mount "):  # through the fixture, which always unmounts
            source, folder, *flags = map(os.path.expanduser, shlex.split(line, comments=True)[2:])
            mount(source, *flags, at=folder)
        else:
            done = subprocess.run([need_program("bash"), "-ec", line], capture_output=True, timeout=60)
            assert done.returncode == 0, (line, done.stdout, done.stderr)
