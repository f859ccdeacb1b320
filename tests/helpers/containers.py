"""Write containers with pakfs's own writer, below the command line."""

import json

from pakfs.formats.content import BytesContent, Content
from pakfs.formats.iostore.chunk_id import package_chunk_id
from pakfs.formats.iostore.store import HeaderVersion, StoreEntry
from pakfs.formats.iostore.toc import TocVersion
from pakfs.formats.iostore.writing.settings import ContainerSettings
from pakfs.formats.iostore.writing.writer import ContainerWriter, NewChunk
from pakfs.support.atomic import Target, commit
from pakfs.unreal.hashes import name_id
from pakfs.unreal.packages import split_part
from tests.helpers.built import assert_sound
from tests.helpers.judges import shared

MOUNT_POINT = "../../../Project/Content/"


def container_settings(toc=8, header=5, **options):
    return ContainerSettings(TocVersion(toc), HeaderVersion(header), **options)


def chunk(path, data, ue4=False):
    """A chunk with the id that its path under /Game/ gives."""
    stem, suffix = split_part(path)
    content = data if isinstance(data, Content) else BytesContent(data)
    return NewChunk(path, content, package_chunk_id(name_id("/Game/" + stem), suffix, ue4=ue4))


def write_container(utoc, files, entries=None, settings=None, mount_point=MOUNT_POINT, names=(), sound=True):
    """`files` is {path: bytes}, or a list of chunks. The judge must pass it if it is `sound`."""
    settings = settings or container_settings()
    if isinstance(files, dict):
        files = [chunk(path, data, settings.ue4) for path, data in files.items()]
    with Target(str(utoc), True) as toc, Target(str(utoc.with_suffix(".ucas")), True) as data:
        writer = ContainerWriter(toc, data, mount_point, settings)
        writer.add_chunks(files)
        writer.finish(entries or {}, names)
        commit(data, toc)
    if sound:
        assert_sound(utoc)
    return utoc


def real_packages(engine):
    """Return ({path: bytes}, {package id: entry}) of the engine-made Zen packages of one release."""
    folder = shared("assets/containers")
    answers = json.loads((folder / "answers.json").read_bytes())
    twins = [one for one in answers["twins"] if one["engine"] == engine and "patched" not in one["zen"]]
    files, entries = {}, {}
    for one in answers["zen_427"] if engine == "4.27" else twins:
        stored = one.get("store_entry", {})
        imports = stored["imported_packages"] if stored else one["imported_packages"].values()
        numbers = {
            name: stored.get(name, 0) for name in ("export_count", "export_bundle_count", "load_order")
        }
        if one["name"].startswith("/Game/"):
            suffix = ".umap" if one.get("legacy", "").endswith(".umap") else ".uasset"
            files[one["name"].removeprefix("/Game/") + suffix] = (folder / one["zen"]).read_bytes()
            entries[int(one["package_id"], 16)] = StoreEntry(tuple(int(x, 16) for x in imports), **numbers)
    return files, entries
