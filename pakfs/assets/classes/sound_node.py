"""`USoundNodeWavePlayer`: after its properties, it repeats its soft path to a sound as a hard reference."""

import contextlib
from collections.abc import Callable

from pakfs.assets.properties.cursor import Json
from pakfs.assets.properties.problems import BadValueError

CLASS = "SoundNodeWavePlayer"
WAVE = "SoundWaveAssetPtr"
REF_SIZE = 4
OWN_DATA_SIZE = 2 + REF_SIZE  # the strip flags, and the reference


def with_wave(data: bytes, properties: Json, import_object: Callable[[str], bytes]) -> bytes:
    """Return a wave player's data with its reference at the sound that its properties name."""
    path, ref = properties.get(WAVE), bytes(REF_SIZE)
    # A sound that nobody has gets a warning as a soft path. A node with no reference loads by that path.
    if isinstance(path, str) and path and any(data[-REF_SIZE:]):
        with contextlib.suppress(BadValueError):
            ref = import_object(path)
    return data[:-REF_SIZE] + ref
