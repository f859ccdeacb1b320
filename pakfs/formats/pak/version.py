"""Pak versions, in order, named for what each brought (`FPakInfo::PakFile_Version_*`)."""

from enum import IntEnum

from pakfs.formats.releases import ReleaseRange


class PakVersion(IntEnum):
    INITIAL = 10
    NO_TIMESTAMP = 20
    BLOCKS = 30
    INDEX_ENCRYPTION = 40
    RELATIVE_BLOCKS = 50
    DELETE_RECORDS = 60
    KEY_GUID = 70
    METHOD_NAMES = 80
    WIDE_METHOD = 81
    FROZEN_INDEX = 90
    SPLIT_INDEX = 100
    FIXED_PATH_HASH = 110
    UTF8_NAMES = 120
    FLAT_DIRECTORIES = 130
    CHUNK_NUMBER = 140
    CIPHER_CHOICE = 150

    @property
    def number(self) -> int:
        """The number in the footer, which is 8 for both 8A and 8B."""
        return self // 10

    @property
    def label(self) -> str:
        return {PakVersion.METHOD_NAMES: "8A", PakVersion.WIDE_METHOD: "8B"}.get(self, str(self.number))

    @property
    def releases(self) -> ReleaseRange:
        return _RELEASES[self.label]


NEWEST = max(PakVersion)
BY_LABEL = {version.label: version for version in PakVersion}

_RELEASES = {
    "1": ReleaseRange("4.0", "4.2"),
    "2": ReleaseRange("4.0", "4.2"),
    "3": ReleaseRange("4.3", "4.15"),
    "4": ReleaseRange("4.16", "4.19"),
    "5": ReleaseRange("4.20", "4.20"),
    "6": ReleaseRange("4.20", "4.20"),
    "7": ReleaseRange("4.21", "4.21"),
    "8A": ReleaseRange("4.22", "4.22"),
    "8B": ReleaseRange("4.23", "4.24"),
    "9": ReleaseRange("4.25", "4.25"),
    "10": ReleaseRange("4.26", "4.26"),
    "11": ReleaseRange("4.26", "5.6"),
    "12": ReleaseRange("5.7", "5.8"),
    "13": ReleaseRange("5.8", "6.0", between=True),
    "14": ReleaseRange("5.8", "6.0", between=True),
    "15": ReleaseRange("6.0", "6.0"),
}
