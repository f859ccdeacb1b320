"""Record what the installed pakfs does, as a release. It needs FUSE."""

import contextlib
import json
import os
import shutil
import tempfile
from pathlib import Path

from PIL import Image

import pakfs
import pakfs.fsspec
from tests.helpers import games, makesound, maketexture
from tests.helpers.maketoc import make_container
from tests.release import surface

KEY = "2B" * 32
INI = "Game/Config/DefaultGame.ini"
PAK = "X/Game/Content/Paks/pakchunk0-Windows.pak"
GAME = {
    INI: "[Server]\nMaxPlayers=16\n" + "; a line that compresses\n" * 8,
    "Game/Config/Same.ini": "same\n",
    "Game/Content/Données/É.txt": "not ASCII\n",
    "Game/Content/Empty.txt": "",
    "Game/Content/Gone.txt": "gone\n",
    "Game/Content/Movies/Intro.mp4": "film\n",
    "Game/Content/Remade/Old.txt": "old\n",
}
PROGRAMS = [
    "pakfs", "pakfs-build", "pakfs mount", "pakfs unmount", "pakfs umount", "pakfs info", "pakfs list",
    "pakfs ls", "pakfs cat", "pakfs extract", "pakfs verify", "pakfs grep", "pakfs diff", "pakfs snapshot",
    "pakfs which", "pakfs conflicts", "pakfs check", "pakfs status", "pakfs build", "pakfs desktop",
    "pakfs desktop install", "pakfs desktop uninstall", "pakfs desktop open", "pakfs merge",
]  # fmt: skip
FORMS = {
    "v3": "--pak-version 3",
    "v7": "--pak-version 7 --compression gzip",
    "v8A": "--pak-version 8A --compression zstd",
    "v9": f"--pak-version 9 --compression lz4 --encrypt data -a {KEY}",
    "v11": f"--encrypt all -a {KEY}",
    "v12": "--pak-version 12 --compression none",
}
TABLE, TEXTURE, PO = games.TABLE + ".json", games.TEXTURE + ".png", games.TRANSLATION + ".po"
VIEWED_PAK = f"V/{games.PAKS}/pakchunk0-Windows.pak"
PAINT = (255, 0, 0, 255)
# Each is a sequence of commands, run in a fresh copy of the sample files. Every exit code is pinned, and the
# output of a command that prints JSON or ends in a bar: other output is for people, and may be reworded.
SESSIONS = {
    "info": ["pakfs info X Mod_P.pak box.utoc --json", "pakfs info forms/v11.pak --json"],
    "list": [
        "pakfs list X Mod_P.pak box.utoc --json",
        "pakfs ls --filter '*.ini' --filter '*.mp4' -0 X |",
        "pakfs list small.pak --relative |",
    ],
    "cat": ["pakfs cat X game/config/same.ini Game/Content/Gone.txt |", "pakfs cat X Game/Nothing.txt"],
    "grep": [
        "pakfs grep -in maxplayers X Mod_P.pak |",
        "pakfs grep -lF '[Server]' X |",
        "pakfs grep -c same X --filter '*.ini' |",
        "pakfs grep nowhere X |",
        "pakfs grep '(' X",
    ],
    "verify": ["pakfs verify X box.utoc --json", "pakfs verify damaged.pak --json"],
    "which": [f"pakfs which X {INI} Game/Config/Same.ini --json", f"pakfs which Mod_P.pak {INI} --json"],
    "conflicts": ["pakfs conflicts X Mod_P.pak Rival_1_P.pak --json", "pakfs conflicts X --json"],
    "check": ["pakfs check Mod_P.pak X --json", "pakfs check Mod_P.pak X Rival_1_P.pak --json"],
    "installed mod": [
        "pakfs-build --patch overlay X/Game/Content/Paks/Mod_P.pak",
        f"pakfs which X {INI} Game/Content/Gone.txt --json",
        "pakfs status overlay --json",
    ],
    "stored overlay": [
        "pakfs status overlay --json",
        "pakfs list X --overlay overlay --json",
        "pakfs build --patch overlay New_P.pak",
        "pakfs list X New_P.pak |",
        f"pakfs cat New_P.pak {INI} Game/Content/Added.txt |",
    ],
    "stored overlay after an update": [
        f"pakfs-build update {PAK} --force",
        "pakfs status overlay --json",
    ],
    "stored snapshot": [
        "pakfs diff before.snapshot X --deep --json",
        "pakfs diff before.snapshot X --overlay overlay --text --json",
        "pakfs snapshot X Mod_P.pak after.snapshot",
        "pakfs diff before.snapshot after.snapshot --json",
    ],
    "stored sidecar": [
        "pakfs diff extracted small.pak --json",
        "pakfs-build extracted again.pak",
        "pakfs list again.pak |",
        "pakfs list again.pak --relative |",
    ],
    "views": [
        "pakfs list V --decode |",
        "pakfs list C --view legacy |",
        f"pakfs cat V {TABLE}",
        f"pakfs cat C {TABLE}",
        f"pakfs cat V {games.TEXTURE}.json",
        f"pakfs cat V {games.SOUND}.json",
        "pakfs grep -o -w -e MaxHealth -e Guten V --view json,po |",
        "pakfs list X Mod_P.pak --deleted |",
        "pakfs list V --view nothing",
    ],
    "stored edits of views": [
        "pakfs status edits --json",
        "pakfs-build --patch edits New_P.pak",
        "pakfs list New_P.pak |",
        f"pakfs cat New_P.pak {TABLE}",
        f"pakfs cat New_P.pak {games.TEXTURE}.json",
        "pakfs grep -o Servus New_P.pak --view po |",
        "pakfs check New_P.pak V --json",
    ],
    "stored edits of views after an update": [
        f"pakfs-build update.pak {VIEWED_PAK} --force",
        "pakfs status edits --json",
        "pakfs-build --patch edits New_P.pak",
        f"pakfs cat New_P.pak {TABLE}",
        "pakfs grep -o -e Servus -e Ciao New_P.pak --view po |",
    ],
    "stored folder of views": [
        "pakfs status work --json",
        "pakfs-build --patch work New_P.pak --game V",
        "pakfs list New_P.pak |",
        f"pakfs cat New_P.pak {TABLE}",
        f"pakfs-build update.pak {VIEWED_PAK} --force",
        "pakfs-build --patch work New_P.pak --game V --force",
        "pakfs list New_P.pak |",
        f"pakfs cat New_P.pak {TABLE}",
    ],
    "stored snapshot of views": [
        "pakfs diff views.snapshot V --view json,png,po --text --json",
        "pakfs diff views.snapshot V --view json,png,po --deep --json",
        "pakfs diff views.snapshot update.pak --view json,png,po --text --json",
        "pakfs diff views.snapshot V --view json",
    ],
    "stored container": [
        "pakfs info Zen_P.pak --json",
        "pakfs verify Zen_P.utoc",
        "pakfs check Zen_P.pak C --json",
        "pakfs grep -o 999 C Zen_P.pak --view json |",
        "pakfs-build Zen_P.utoc Again_P.pak --game C",
        "pakfs list Again_P.utoc |",
    ],
    "merge": [
        "pakfs-build --patch work Shield_P.pak --game V",
        "pakfs merge Sword_P.pak Shield_P.pak Both_P.pak --game V --json",
        f"pakfs cat Both_P.pak {TABLE}",
        "pakfs merge Sword_P.pak Weak_1_P.pak Clash_P.pak --game V --json",
    ],
    "releases": [
        "pakfs-build update Win.pak --chunk 1=Game/Content --compression none --dry-run --json",
        "pakfs-build update Win_P.pak --base X --compression none --json",
        "pakfs list Win_P.pak |",
    ],
    "edit that does not compile": ["pakfs-build --patch wrong New_P.pak --game V"],
    "build options": [
        f"pakfs-build update a.pak --like forms/v9.pak --encrypt index -a {KEY} --level 2",
        "pakfs list a.pak",
        "pakfs-build update/Game b.pak --mount-point ../../../Other --exclude '*.txt' --pak-version 8B",
        "pakfs list b.pak |",
    ],
    "extract": ["pakfs extract X Mod_P.pak out", "pakfs diff out X --json"],
    "keys": [
        "pakfs list forms/v11.pak",
        f"pakfs list forms/v11.pak -a {'00' * 32}",
        f"pakfs list forms/v11.pak --aes-key {'00' * 32} -a 0x{KEY} |",
        "pakfs list forms/v11.pak --key-file keys.txt |",
    ],
    "failures": [
        "pakfs --version",
        "pakfs list",
        "pakfs list X --no-such-flag",
        "pakfs list other.pak",
        "pakfs list missing.pak",
        "pakfs cat damaged.pak a.txt |",
        "pakfs cat damaged.pak a.txt --no-verify |",
        "pakfs-build update Mod_P.pak",
        "pakfs-build update new.pak --pak-version 7 --compression zstd",
    ],
}


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode())


def succeed(line):
    assert surface.run(line)[0] == 0, line


def build(files, output, options=""):
    write({f"input/{name}": text for name, text in files.items()})
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    succeed(f"pakfs-build input {output} {options}")
    shutil.rmtree("input")


def edit_through_a_mount():
    """Make the overlay, and return the mount's attribute."""
    succeed("pakfs mount X mnt --overlay overlay")
    try:
        with contextlib.chdir("mnt"):
            Path(INI).write_text(GAME[INI].replace("16", "64"))
            Path("Game/Config/Same.ini").open("r+").close()
            os.remove("Game/Content/Gone.txt")
            shutil.rmtree("Game/Content/Movies")
            shutil.rmtree("Game/Content/Remade")
            write({"Game/Content/Added.txt": "added\n", "Game/Content/Remade/New.txt": "new\n"})
        return json.loads(os.getxattr("mnt", "user.pakfs.mount"))
    finally:
        succeed("pakfs unmount mnt")
        with contextlib.suppress(FileNotFoundError):  # the daemon removes it too
            os.rmdir("mnt")


def replace_text(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))


def make_views():
    """Make a game with assets, its update, and all that pakfs stores of their views."""
    small = maketexture.files(games.TEXTURE, maketexture.texture(games.TEXTURE, maketexture.picture(8, 8)))
    small |= maketexture.files(games.SOUND, makesound.sound("/Game/Audio/S_Hit", makesound.wav(16)))

    def make_game(**options):
        files = {path: data for path, data in games.game_files(**options).items() if "T_Sword" not in path}
        games.make_game(Path("V"), files | small)

    make_game(rows=games.changed(Shield_Damage=2.0), texts=games.TEXTS | {("UI", "Farewell"): "Ciao"})
    os.rename(VIEWED_PAK, "update.pak")
    make_game()
    games.make_container_game(Path("C"))
    succeed("pakfs mount V mnt --decode --overlay edits")
    try:
        replace_text(f"mnt/{TABLE}", "100", "999")
        replace_text(f"mnt/{PO}", "Guten Tag", "Servus")
        replace_text(f"mnt/{games.TEXTURE}.json", '"Properties": {', '"Properties": { ')
        Image.new("RGBA", (8, 8), PAINT).save(f"mnt/{TEXTURE}")
    finally:
        succeed("pakfs unmount mnt")
    succeed("pakfs snapshot V views.snapshot --view json,png,po --text")
    succeed("pakfs extract V work --view json,png,po")
    replace_text(f"work/{TABLE}", "A shield", "A buckler")
    table = surface.run(f"pakfs cat V {TABLE}")[1]
    write({f"wrong/{TABLE}": table.replace("100", '"high"')})
    for game, health, mod in ("V", "999", "Sword_P"), ("V", "1", "Weak_1_P"), ("C", "999", "Zen_P"):
        table = surface.run(f"pakfs cat {game} {TABLE}")[1]
        build({TABLE: table.replace("100", health)}, f"{mod}.pak", f"--patch --game {game}")


def make_files():
    """Fill the current folder with the samples, and return the mount's attribute."""
    build(GAME, PAK)
    attribute = edit_through_a_mount()
    succeed("pakfs-build --patch overlay Mod_P.pak")
    succeed("pakfs snapshot X before.snapshot --text")
    build({INI: "[Server]\nMaxPlayers=2\n"}, "Rival_1_P.pak")
    build({"Text/a.txt": "a\n"}, "small.pak", "--mount-point ../../../Game/Content/ --pak-version 9")
    succeed("pakfs extract small.pak extracted --relative")
    for name, options in FORMS.items():
        build({INI: GAME[INI]}, f"forms/{name}.pak", options)
    build({"a.txt": "sound\n"}, "damaged.pak", "--compression none")
    Path("damaged.pak").write_bytes(Path("damaged.pak").read_bytes().replace(b"sound", b"wrong"))
    make_container(Path("box.utoc"), {"Game/Content/Boxed.txt": b"boxed\n"})
    write({"keys.txt": KEY + "\n", "other.pak": "This is no archive.\n" * 20})
    write({f"update/{name}": text for name, text in (GAME | {INI: "[Server]\nMaxPlayers=32\n"}).items()})
    make_views()
    return attribute


def record_session(lines, files):
    steps = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        surface.unpack_files(files, folder)
        for line in lines:
            step = {"run": line.removesuffix(" |")}
            step["exit"], output = surface.run(step["run"], folder)
            if "--json" in line or (line.startswith("pakfs cat") and line.endswith(".json")):
                step["json"] = surface.without_wording(surface.plain(json.loads(output), folder))
            elif line.endswith("|"):
                step["output"] = output
            steps.append(step)
    return steps


def record_reading(sources, **options):
    with pakfs.open(sources, **options) as game:
        contents = {path: game.read_bytes(path).decode() for path in game.glob()}
        facts = surface.plain({"archives": game.archives, "files": list(game.files())}, Path.cwd())
    return {"sources": sources, "options": options, "contents": contents} | surface.without_wording(facts)


def main():
    release = Path(__file__).resolve().parent / pakfs.__version__
    release.mkdir()
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        attribute = surface.without_wording(surface.plain(make_files(), Path.cwd()))
        files = surface.pack_files(Path.cwd())
        readings = {name: record_reading([f"forms/{name}.pak"], keys=[KEY]) for name in FORMS}
        readings["patched"] = record_reading(["X", "Mod_P.pak", "box.utoc"])
        readings["overlay"] = record_reading(["X"], overlay="overlay")
    names = [f"{module.__name__}.{name}" for module in (pakfs, pakfs.fsspec) for name in module.__all__]
    records = {
        "files": files,
        "attribute": attribute,
        "readings": readings,
        "library": {name: surface.describe(name) for name in names},
        "flags": {program: surface.flags(program) for program in PROGRAMS},
        "sessions": {name: record_session(lines, files) for name, lines in SESSIONS.items()},
    }
    for earlier in surface.RELEASES:  # what has not changed is pinned already
        for name in ("flags", "sessions"):
            pinned = surface.recorded(earlier, name)
            records[name] = {key: value for key, value in records[name].items() if pinned.get(key) != value}
    for name, record in records.items():
        (release / f"{name}.json").write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    main()
