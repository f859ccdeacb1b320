"""Fuzz the parsers of pakfs. Exits with 1 if any input makes one crash, hang or use too much memory."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzzing.real import real_seeds
from tests.fuzz.all_targets import TARGETS

# With no -max_len, an input grows to 4 KiB or to the size of the largest seed.
_CAPS = ["-timeout=20", "-rss_limit_mb=1024"]
_DEFAULT_FOLDER = Path(__file__).parents[2] / ".fuzz"


def fuzz(target: str, folder: Path, seconds: int) -> bool:
    """Run one target, going on from the inputs that earlier runs kept. Return whether it found nothing."""
    corpus, log = folder / target, folder / f"{target}.log"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(TARGETS[target].seeds + real_seeds(target)):
        (corpus / f"seed-{number}").write_bytes(seed)
    flags = [f"-max_total_time={seconds}", f"-artifact_prefix={folder}/{target}-", "-print_final_stats=1"]
    command = [sys.executable, "-P", "-m", "fuzzing.engine", target, str(folder), str(corpus), *_CAPS, *flags]
    without_keys = os.environ | {"XDG_CONFIG_HOME": str(folder), "PAKFS_AES_KEY": ""}
    with log.open("wb") as out:
        status = subprocess.run(command, stdout=out, stderr=out, env=without_keys).returncode
    output = log.read_bytes()
    counts = re.findall(rb"(?m)^(?:#|stat::number_of_executed_units: )(\d+)", output)
    clean = not status and b"FAULT: " not in output
    outcome = "no fault" if clean else f"FAULT, see {log}"
    print(f"{target}: {int(counts[-1]) if counts else 0:,} inputs, {outcome}", flush=True)
    return clean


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
            accepted = TARGETS[target].run(options.replay.read_bytes())
            print(f"{target}: {'accepted' if accepted else 'refused'}")
        return 0
    with ThreadPoolExecutor(options.jobs) as pool:
        clean = list(
            pool.map(lambda target: fuzz(target, options.folder.resolve(), options.seconds), targets)
        )
    return 0 if all(clean) else 1


sys.exit(main())
