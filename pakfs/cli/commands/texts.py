import os
from collections.abc import Sequence

import click

from pakfs.cli import messages, options, outcome, output
from pakfs.cli.options import PATH, Command, Opener
from pakfs.cli.output import count_text
from pakfs.cli.progress import progress
from pakfs.support import atomic
from pakfs.support.errors import log
from pakfs.tools.texts import USUAL_TARGET, GameTexts, gather_texts
from pakfs.unreal.paths import first_of

_MOST_CAUSES = 3


@click.command("texts", cls=Command)
@options.sources_argument
@click.option(
    "--culture", metavar="CODE", help="Fill in the game's translations for this culture, such as de."
)
@click.option("--target", metavar="NAME", help="Only the texts of this localization target, such as Game.")
@click.option(
    "-o", "--output", "file", metavar="FILE", type=PATH, help="Write to FILE, and make its folders."
)
@click.option("--force", is_flag=True, help="Replace FILE.")
@options.source_options
@options.asset_options
def command(
    sources: Sequence[str],
    culture: str | None,
    target: str | None,
    file: str | None,
    force: bool,
    opener: Opener,
) -> None:
    """Print every text of a game as a PO file, to translate.

    \b
    Example:
      pakfs texts ~/Games/X --culture uk -o mymod/Game/Content/Localization/Game/uk/Game.locres.po
      pakfs-build --patch mymod Ukrainian_P.pak --game ~/Games/X
    """
    if file is not None:
        if os.path.isdir(file) or file.endswith(("/", os.sep)):
            raise click.UsageError(f"{file} is a folder; name the file to write, such as Game.locres.po")
        atomic.check_target(file, force)
    session = opener.open(sources)
    with progress("reading", lambda: options.size_of_packages(session)) as advance:
        texts = gather_texts(session, culture and culture.replace("_", "-"), target, advance)
    for failure in texts.failures:
        outcome.fail(failure)
    if file is None:
        for piece in texts.po():
            output.write(piece)
    else:
        os.makedirs(os.path.dirname(file) or os.curdir, exist_ok=True)
        with atomic.Target(file, force) as written:
            written.write(b"".join(texts.po()))
            atomic.commit(written)
    _report(texts)


def _report(texts: GameTexts) -> None:
    for target in texts.targets:
        guess = "" if target.is_named else "no .locmeta names the native culture, so "
        messages.notice(
            f"{target.folder or 'the target'}: {count_text(target.count, 'text')}, "
            f"in {', '.join(target.cultures)}; "
            f"{guess}the source texts are those of {target.native}"
        )
    if not texts.has_own_target:
        place = f"<Project>/Content/Localization/{USUAL_TARGET}/CULTURE/{USUAL_TARGET}.locres.po"
        of_its_own = f" of its own (--target {USUAL_TARGET} leaves out those)" if texts.targets else ""
        messages.notice(f"the game has no .locres{of_its_own}; a translation belongs in {place}")
    if len(texts.targets) > 1:
        messages.notice("each entry names its target, and a build puts it there; --target gives one alone")
    in_assets = sum(message.source_hash is not None for message in texts.messages.values())
    summary = f"{count_text(len(texts.messages), 'text')}, of which {in_assets:,} only in assets"
    if texts.culture:
        summary += f"; {len(texts.translated.keys() & texts.messages.keys()):,} translated to {texts.culture}"
    messages.notice(summary)
    messages.notice(
        f"{count_text(len(texts.keyless), 'text')} with no key, to be changed only in their assets"
    )
    for place in texts.keyless:
        log.info("%s has no key", place)
    messages.notice(
        f"{count_text(sum(map(len, texts.unread.values())), 'package')} could not be read, wholly or in part"
    )
    for cause, paths in sorted(texts.unread.items(), key=lambda item: -len(item[1]))[:_MOST_CAUSES]:
        log.warning("%s: texts may be missing: %s", first_of(paths), cause)
    for cause, paths in texts.unread.items():
        for path in paths:
            log.info("%s: %s", path, cause)
