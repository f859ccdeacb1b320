"""Pak versions, in order, named for what each brought."""

from enum import IntEnum


class Version(IntEnum):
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
        return {Version.METHOD_NAMES: "8A", Version.WIDE_METHOD: "8B"}.get(self, str(self.number))

    @property
    def engine(self) -> str:
        return _ENGINES[self.label]


NEWEST = max(Version)
BY_LABEL = {version.label: version for version in Version}

_ENGINES = {
    "1": "UE 4.2 or older",
    "2": "UE 4.2 or older",
    "3": "UE 4.3 to 4.15",
    "4": "UE 4.16 to 4.19",
    "5": "UE 4.20",
    "6": "UE 4.20",
    "7": "UE 4.21",
    "8A": "UE 4.22",
    "8B": "UE 4.23 to 4.24",
    "9": "UE 4.25",
    "10": "UE 4.26",
    "11": "UE 4.26 to 5.6",
    "12": "UE 5.7 to 5.8",
    "13": "between UE 5.8 and 6.0",
    "14": "between UE 5.8 and 6.0",
    "15": "UE 6.0",
}
