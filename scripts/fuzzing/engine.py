"""One fuzzer process: `python -m fuzzing.engine TARGET FOLDER [libFuzzer's arguments]`."""

import hashlib
import logging
import sys
import traceback
from pathlib import Path

import atheris  # type: ignore[import-not-found,import-untyped,unused-ignore]


def main() -> None:
    name, folder, *flags = sys.argv[1:]
    # Oodle's decoder is not ours, and restarting its process after each bad block would take all the time.
    sys.modules["ooz"] = None  # type: ignore[assignment]
    logging.getLogger("pakfs").disabled = True
    with atheris.instrument_imports(include=["pakfs"]):
        from tests.fuzz.all_targets import TARGETS

        target = TARGETS[name]
        for seed in target.seeds:  # reaches the modules that are imported on first use
            target.run(seed)
    places = set()

    def run(data: bytes) -> None:
        """Keep the first input for each line that raises, and go on: one fault must not hide the others."""
        try:
            target.run(data)
        except Exception as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            if (place := (last.filename, last.lineno)) not in places:
                places.add(place)
                finding = Path(folder, f"{name}-crash-{hashlib.sha1(data).hexdigest()}")
                finding.write_bytes(data)
                print(f"FAULT: {finding}\n{traceback.format_exc()}", file=sys.stderr, flush=True)

    atheris.Setup([sys.argv[0], *flags], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
