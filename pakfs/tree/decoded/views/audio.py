"""A sound that a player can open. It cannot be edited."""

import hashlib
from functools import partial

from pakfs.assets.sound import find_sound
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.tree.decoded.decoder import Decoder
from pakfs.tree.decoded.view import RangedView, View

CLASSES = ("SoundWave",)


def find(decoder: Decoder, asset: Asset) -> list[View]:
    sound = find_sound(decoder.loader, asset, partial(decoder.say_lacking, asset))
    return [RangedView(asset, sound.suffix, sound)] if sound else []


def base_of(view: View) -> bytes:
    return view.sha256(verify=False).hex().encode() + b"\n"


def compile(decoder: Decoder, asset: Asset, source: bytes, base: bytes | None) -> Compiled:
    unedited = [base] if base else []
    unedited += map(base_of, find(decoder, asset))
    if hashlib.sha256(source).hexdigest().encode() not in map(bytes.strip, unedited):
        raise EditError(
            "pakfs cannot write sounds; remove this file, and cook the sound in the Unreal editor"
        )
    return Compiled({})
