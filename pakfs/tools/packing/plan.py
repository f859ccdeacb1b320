"""Plan a build. All that can be refused is refused here, before a byte is written."""

import errno
import os
from typing import NamedTuple

from pakfs.sources.install import files_on_disk
from pakfs.support.atomic import check_target
from pakfs.support.errors import UsageError
from pakfs.tools.packing.mod_files import Input, ModFiles, Request
from pakfs.tools.packing.outputs import Output, files_of
from pakfs.tools.packing.settings import BuildSettings, choose_settings
from pakfs.tools.packing.stages.compile_edits import compile_edits
from pakfs.tools.packing.stages.complete_assets import complete_assets
from pakfs.tools.packing.stages.convert_packages import convert_packages
from pakfs.tools.packing.stages.drop_unchanged import drop_unchanged
from pakfs.tools.packing.stages.place_files import place_files
from pakfs.tools.packing.stages.read_input import read_input
from pakfs.tools.packing.stages.rename_copies import finish_copies, rename_copies
from pakfs.tools.packing.stages.settle_deletions import settle_deletions
from pakfs.tools.packing.stages.split import parse_rule, split
from pakfs.tools.packing.stages.subtract import subtract
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.unreal.paths import fold


class Plan(NamedTuple):
    files: ModFiles
    game: GameInstall
    outputs: list[Output]  # none if nothing differs from `--base`

    @property
    def request(self) -> Request:
        return self.files.input.request

    @property
    def size(self) -> int:
        return sum(output.size for output in self.outputs)


def plan_build(request: Request) -> Plan:
    return plan_outputs(*read_input(request))


def plan_outputs(files: ModFiles, game: GameInstall) -> Plan:
    """Run the stages that follow the reading of the input."""
    _check_request(files.input)
    settings = choose_settings(files, game)

    files = drop_unchanged(files, game)
    files = rename_copies(files, game)
    files = complete_assets(files, game)
    files = compile_edits(files, game)
    files = finish_copies(files, game)
    files = settle_deletions(files, game, settings.pak.version)
    files = place_files(files, game)
    files = release = convert_packages(files, settings)
    files = subtract(files, settings.game, settings.old_release)
    outputs = split(files, release, settings)

    if settings.old_release and outputs:
        settings.old_release.advise(files, outputs)
    _check_targets(files.input, outputs, game, settings)
    return Plan(files, game, outputs)


def _check_request(input: Input) -> None:
    request = input.request
    if request.old_release and input.is_patch:
        raise UsageError("--base takes a whole release as INPUT, and a patch holds only changes; drop one")
    if fold(request.output).endswith(".sig"):
        raise UsageError(f"{request.output}: that is the name of a signature; name the .pak, and pass --sign")
    if request.chunk:
        check_target(request.output, force=True)  # no output has this very name, so none would show a folder
    for rule in request.chunk:
        parse_rule(rule)


def _check_targets(input: Input, outputs: list[Output], game: GameInstall, settings: BuildSettings) -> None:
    """Raise if an output may not be written, above all in the place of an archive that the build reads."""
    request, template, old_release = input.request, settings.template, settings.old_release
    read = [*request.old_release, request.input]
    for install in {game, input.archives, template}:
        # An earlier build may be replaced, unless its files are being packed or it may hold another's edits.
        spared = install.archives(Role.EARLIER_BUILD) if install is not input.archives else []
        if input.overlay and input.folder.metadata and install is not template:
            spared = list(install.recorded_builds)
        read += files_on_disk(install, without=spared)
    for path in reversed(files_of(outputs, request.output)):
        if old_release and _is_among(path, old_release.archives):
            raise PermissionError(errno.EPERM, old_release.why_it_stays(), path)
        if _is_among(path, read):
            cure = "write the pak elsewhere, and move it there once nothing is mounted"
            raise PermissionError(errno.EPERM, f"the build reads this archive; {cure}", path)
        check_target(path, request.force)


def _is_among(path: str, files: list[str]) -> bool:
    existing = filter(os.path.exists, files) if os.path.isfile(path) else ()
    return any(os.path.samefile(file, path) for file in existing)
