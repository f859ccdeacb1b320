"""Fuzz the parsers of pakfs. Exits with 1 if any input makes one crash, hang or use too much memory."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.fuzz.seeds import seeds
from tests.fuzz.targets import TARGETS

_CAPS = ["-max_len=4096", "-timeout=20", "-rss_limit_mb=1024"]
_DEFAULT_FOLDER = Path(__file__).parents[2] / ".fuzz"


def fuzz(target: str, folder: Path, seconds: int) -> bool:
    """Run one target, going on from the inputs that earlier runs kept. Return whether it found nothing."""
    corpus, log = folder / target, folder / f"{target}.log"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(target)):
        (corpus / f"seed-{number}").write_bytes(seed)
    flags = [f"-max_total_time={seconds}", f"-artifact_prefix={folder}/{target}-", "-print_final_stats=1"]
    command = [sys.executable, "-P", "-m", "fuzzing.engine", target, str(corpus), *_CAPS, *flags]
    without_keys = os.environ | {"XDG_CONFIG_HOME": str(folder), "PAKFS_AES_KEY": ""}
    with log.open("wb") as out:
        status = subprocess.run(command, stdout=out, stderr=out, env=without_keys).returncode
    counts = re.findall(rb"(?m)^(?:#|stat::number_of_executed_units: )(\d+)", log.read_bytes())
    outcome = f"FAULT, see {log}" if status else "no fault"
    print(f"{target}: {int(counts[-1]) if counts else 0:,} inputs, {outcome}", flush=True)
    return not status


def main() -> int:
    parser = argparse.ArgumentParser("scripts/fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"{', '.join(TARGETS)} (default: all)")
    parser.add_argument("--seconds", type=int, default=600, help="for each target (default: 600)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="targets to run at a time")
    parser.add_argument("--folder", type=Path, default=_DEFAULT_FOLDER, help="for inputs, logs and findings")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="give the targets this one input instead")
    options = parser.parse_args()
    targets = options.targets or list(TARGETS)
    if unknown := set(targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    if options.replay:
        for target in targets:
            print(f"{target}: {'accepted' if TARGETS[target](options.replay.read_bytes()) else 'refused'}")
        return 0
    with ThreadPoolExecutor(options.jobs) as pool:
        clean = list(
            pool.map(lambda target: fuzz(target, options.folder.resolve(), options.seconds), targets)
        )
    return 0 if all(clean) else 1


sys.exit(main())
