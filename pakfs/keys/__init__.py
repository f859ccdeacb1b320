"""AES and RSA keys: their spellings, the files that hold them, and the order in which they are tried."""

from pakfs.keys.files import parse_key_file
from pakfs.keys.key import Key, parse_key
from pakfs.keys.ring import KeyRing, load_keys

__all__ = ["Key", "KeyRing", "load_keys", "parse_key", "parse_key_file"]
