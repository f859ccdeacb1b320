"""Pak versions, in order, named for what each brought (`FPakInfo::PakFile_Version_*`)."""

from pakfs.formats.releases import FormatVersion, ReleaseRange


class PakVersion(FormatVersion):
    INITIAL = 10, ReleaseRange("4.0", "4.2")
    NO_TIMESTAMP = 20, ReleaseRange("4.0", "4.2")
    BLOCKS = 30, ReleaseRange("4.3", "4.15")
    INDEX_ENCRYPTION = 40, ReleaseRange("4.16", "4.19")
    RELATIVE_BLOCKS = 50, ReleaseRange("4.20", "4.20")
    DELETE_RECORDS = 60, ReleaseRange("4.20", "4.20")
    KEY_GUID = 70, ReleaseRange("4.21", "4.21")
    METHOD_NAMES = 80, ReleaseRange("4.22", "4.22")
    WIDE_METHOD = 81, ReleaseRange("4.23", "4.24")
    FROZEN_INDEX = 90, ReleaseRange("4.25", "4.25")
    SPLIT_INDEX = 100, ReleaseRange("4.26", "4.26")
    FIXED_PATH_HASH = 110, ReleaseRange("4.26", "5.6")
    UTF8_NAMES = 120, ReleaseRange("5.7", "5.8")
    FLAT_DIRECTORIES = 130, ReleaseRange("5.8", "6.0", between=True)
    CHUNK_NUMBER = 140, ReleaseRange("5.8", "6.0", between=True)
    CIPHER_CHOICE = 150, ReleaseRange("6.0", "6.0")

    @property
    def number(self) -> int:
        """The number in the footer, which is 8 for both 8A and 8B."""
        return self // 10

    @property
    def label(self) -> str:
        return {PakVersion.METHOD_NAMES: "8A", PakVersion.WIDE_METHOD: "8B"}.get(self, str(self.number))


NEWEST = max(PakVersion)
BY_LABEL = {version.label: version for version in PakVersion}
