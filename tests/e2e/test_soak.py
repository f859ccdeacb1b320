import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers.needs import need_fuse

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.timeout(300)
@pytest.mark.linux
def test_the_soak_in_short(tmp_path):
    need_fuse()
    done = subprocess.run(
        [sys.executable, "-m", "soaking", "--seconds", "1", "--cycles", "2"],
        env=os.environ | {"PYTHONPATH": f"{ROOT / 'scripts'}:{ROOT}", "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(line.startswith(("ok: ", "skipped: full disk")) for line in done.stdout.splitlines())
    assert all(f"ok: {part}" in done.stdout for part in ("load", "cycles", "Ctrl-C"))
