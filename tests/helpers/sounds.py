"""Listen to sounds through pakfs."""

from pakfs.assets.source import Resolver
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import KINDS
from pakfs.support.errors import PakError


def find_sound(asset, resolver=None):
    try:
        return next(iter(Decoder(resolver or Resolver()).viewer(KINDS["audio"]).find(asset)), None)
    except PakError:
        return None
