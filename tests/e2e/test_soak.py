import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers.needs import need_fuse

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("part", ["load", "cycles", "faults"])
@pytest.mark.linux
def test_the_soak_in_short(part, tmp_path):
    need_fuse()
    done = subprocess.run(
        [sys.executable, "-m", "soaking", part, "--seconds", "3", "--cycles", "2"],
        env=os.environ | {"PYTHONPATH": f"{ROOT / 'scripts'}:{ROOT}", "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith(("ok: ", "skipped: full disk"))
    assert "ok: " in done.stdout
