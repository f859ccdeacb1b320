"""One fuzzer process: `python -m fuzzing.engine TARGET [libFuzzer's arguments]`."""

import logging
import sys

import atheris  # type: ignore[import-not-found,import-untyped,unused-ignore]


def main() -> None:
    # Oodle's decoder is not ours, and restarting its process after each bad block would take all the time.
    sys.modules["ooz"] = None  # type: ignore[assignment]
    logging.getLogger("pakfs").disabled = True
    with atheris.instrument_imports(include=["pakfs"]):
        from tests.fuzz.targets import TARGETS

    target = TARGETS[sys.argv[1]]

    def run(data: bytes) -> None:
        target(data)

    atheris.Setup([sys.argv[0], *sys.argv[2:]], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
