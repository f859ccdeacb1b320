"""Observe pakfs from outside, in the same way when a release is recorded and when it is tested."""

import base64
import dataclasses
import importlib
import inspect
import json
import os
import re
import shlex
import subprocess
import sysconfig
from pathlib import Path

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/files.json"))
HERE = "$HERE"  # stands for the folder that holds the sample files
ANY = "$ANY "  # followed by a type's name, stands for any value of that type
_UNPINNED = {"message", "error", "reason", "unchecked", "engine", "pid", "mtime"}
_PROTOCOLS = ("__enter__", "__exit__")


def recorded(release, name):
    return json.loads((release / f"{name}.json").read_bytes())


def pack_files(folder):
    """Return a folder as JSON, since git would obey the `.gitignore` in an overlay and drop empty folders."""
    files = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if path.is_dir():
            if not any(path.iterdir()):
                files[name] = {}
        elif not (data := path.read_bytes()).isascii() or b"\0" in data:
            files[name] = {"base64": base64.b64encode(data).decode()}
        else:
            files[name] = {"text": data.decode().replace(str(folder), HERE)}
    return files


def unpack_files(files, folder):
    for name, file in files.items():
        path = folder / name
        (path.parent if file else path).mkdir(parents=True, exist_ok=True)
        if "base64" in file:
            path.write_bytes(base64.b64decode(file["base64"]))
        elif "text" in file:
            path.write_bytes(file["text"].replace(HERE, folder.as_posix()).encode())


def run(line, folder=None):
    """Run an installed program, and return its exit code and output."""
    program, *arguments = shlex.split(line)
    command = [os.path.join(sysconfig.get_path("scripts"), program), *arguments]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=100)
    assert b"Traceback" not in done.stderr, done.stderr
    return done.returncode, done.stdout.decode()


def flags(command):
    """Return {flag: whether it takes a value}, as `--help` gives them."""
    code, text = run(f"{command} --help")
    assert code == 0
    options = re.findall(r"^ {2,6}(-[\w-]+(?:(?:, | / )-[\w-]+)*)( \S)?", text, re.MULTILINE)
    return {flag: bool(value) for names, value in options for flag in re.split(", | / ", names)}


def plain(value, folder):
    """Return a value as JSON data in which `folder` is `HERE`."""
    return json.loads(json.dumps(value, default=dataclasses.asdict).replace(str(folder), HERE))


def without_wording(value, free=False):
    if isinstance(value, dict):
        return {key: without_wording(one, key in _UNPINNED) for key, one in value.items()}
    if free and value is not None:
        return ANY + type(value).__name__
    return [without_wording(one) for one in value] if isinstance(value, list) else value


def as_released(value, released):
    """Return `value` less what may have been added since, so that it equals `released` if nothing broke."""
    if isinstance(released, str) and released.startswith(ANY):
        return ANY + type(value).__name__
    if isinstance(value, dict) and isinstance(released, dict):
        return {key: as_released(value[key], one) for key, one in released.items() if key in value}
    if isinstance(value, list) and isinstance(released, list) and len(value) == len(released):
        return list(map(as_released, value, released))
    return value if type(value) is type(released) else (type(value), value)  # as True == 1


def parameters(function):
    return [
        {"name": one.name, "kind": one.kind.name}
        | ({} if one.default is one.empty else {"default": repr(one.default)})
        for one in inspect.signature(function).parameters.values()
        if one.name != "self"
    ]


def find(name):
    module, _, attribute = name.rpartition(".")
    return getattr(importlib.import_module(module), attribute)


def describe(name):
    """Return a public function's parameters, or a public class's bases, fields and members."""
    thing = find(name)
    if not inspect.isclass(thing):
        return {"parameters": parameters(thing)}
    found = {"bases": [base.__name__ for base in thing.__mro__[1:]], "fields": [], "members": {}}
    if dataclasses.is_dataclass(thing):
        found["fields"] = [field.name for field in dataclasses.fields(thing)]
    if name.startswith("pakfs.fsspec"):  # users call no other class of ours
        found["parameters"] = parameters(thing.__init__)
    for member, value in vars(thing).items():
        is_public = not member.startswith("_") or member in _PROTOCOLS
        if is_public and member not in found["fields"]:
            # fsspec's own signatures are not ours to pin, and Python calls the protocols.
            has_signature = inspect.isfunction(value) and value.__name__ == member and member[0] != "_"
            found["members"][member] = parameters(value) if has_signature else None
    return found
