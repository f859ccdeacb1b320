"""The real archives in ../shared/corpus, and the right answers from their manifest.

`ARCHIVES` and `MERGED` hold the manifest's plain dicts, and are empty without the corpus:

    @pytest.mark.parametrize("archive", ARCHIVES, ids=label)
    def test_x(corpus, archive):
        run("list", corpus / archive["file"], *key_flags(archive))
"""

import hashlib
import json
from pathlib import Path

CORPUS = Path(__file__).resolve().parents[3] / "shared" / "corpus"
_MANIFEST = CORPUS / "manifest.json"
PRESENT = _MANIFEST.is_file()

_answers = json.loads(_MANIFEST.read_bytes()) if PRESENT else {"archives": [], "merged": []}
ARCHIVES = _answers["archives"]
MERGED = _answers["merged"]
PAKS = [archive for archive in ARCHIVES if archive["format"] == "pak"]
CONTAINERS = [archive for archive in ARCHIVES if archive["format"] != "pak"]


def label(item):
    """The test id of an archive or of a merged folder."""
    return item.get("file") or item["folder"]


def key_flags(archive):
    return ["--aes-key", archive["key"]] if archive.get("key") else []


def expected_hashes(item):
    """{path: SHA-256} as the manifest has it."""
    return {path: facts["sha256"] for path, facts in item["files"].items()}


def hashes(tree):
    """{path: SHA-256} of a {path: bytes} tree, to compare with `expected_hashes`."""
    return {path: hashlib.sha256(data).hexdigest() for path, data in tree.items()}
