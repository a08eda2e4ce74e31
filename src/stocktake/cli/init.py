"""`init`."""

import difflib
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stocktake.cli import output
from stocktake.cli.options import config_option
from stocktake.core.errors import ConfigError, Refused
from stocktake.core.text import printable

if TYPE_CHECKING:
    from stocktake.discover.draft import Draft
    from stocktake.discover.files.place import Progress
    from stocktake.discover.proposal import Request


@click.command
@click.option(
    "--files", "folders", multiple=True, metavar="DIR", help="A folder of uploads, or s3://bucket/prefix. Repeatable."
)
@click.option(
    "--qdrant",
    multiple=True,
    metavar="URL_OR_FOLDER",
    help="A Qdrant server or local-mode folder whose collections mirror tables. Repeatable. "
    "The API key comes from QDRANT_API_KEY.",
)
@config_option
@click.option("--update", is_flag=True, help="Learn again, and add to the file the rules that it lacks.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@click.option("--print", "show", is_flag=True, help="Write nothing. Print the file, or what --update would change.")
def init(
    folders: tuple[str, ...], qdrant: tuple[str, ...], config_file: Path | None, update: bool, force: bool, show: bool
) -> None:
    """Look at the database and write a commented stocktake.toml."""
    from stocktake.core.config.load import DEFAULT_PATH
    from stocktake.core.config.settings import Config
    from stocktake.core.config.urls import Urls
    from stocktake.discover.proposal import propose

    path = config_file or DEFAULT_PATH
    if update and force:
        raise ConfigError("--update keeps the file and --force replaces it. Give only one of them.")
    if update:
        _update(path, folders, qdrant, show=show)
        return
    if not show:
        _require_room(path, force=force)
    blank = Config().located(path.absolute().parent, Urls.from_environment())
    with output.progress("Looking at the database") as progress:
        draft = propose(blank, _request(folders, qdrant, blank.folder, progress))
    if show:
        output.print_utf8([draft.text()])
        _print_to_do(draft.attention)
        return
    _write(path, draft.text(), force=force)
    _report(draft, path, "" if path == DEFAULT_PATH else f" --config {shlex.quote(str(path))}")


def _update(path: Path, folders: Sequence[str], qdrant: Sequence[str], *, show: bool) -> None:
    from stocktake.core.config.editing import lines_of, with_section, without_section
    from stocktake.core.config.load import load_config
    from stocktake.discover.proposal import propose_update

    config = load_config(path)
    before = after = path.read_bytes().decode()
    with output.progress("Looking at the database") as progress:
        missing = propose_update(config, _request(folders, qdrant, config.folder, progress))
    for code in missing.placeholders:
        if after == (after := without_section(after, code)):
            missing.attention.append(f"The root of registry.{code} has a rule now, so remove that registry.")
    for block in missing.additions:
        after = with_section(after, block.header, "".join(f"{line}\n" for line in lines_of(block)))
    if after != before and not show:
        if path.read_bytes().decode() != before:
            raise Refused(f"{path} was changed meanwhile, so it is left as it is. Run this again.")
        _write(path, after, force=True)
        output.say(f"Added to {path}:", "bold")
    difference = difflib.unified_diff(before.splitlines(), after.splitlines(), str(path), str(path), n=0, lineterm="")
    output.print_utf8(f"{printable(line)}\n" for line in difference)
    if after == before:
        print(printable(f"{path} lacks no rule that `init` can learn."), file=sys.stderr if show else sys.stdout)
    _print_to_do(missing.attention)


def _request(
    folders: Sequence[str], qdrant: Sequence[str], config_folder: Path, progress: "Progress | None"
) -> "Request":
    from stocktake.discover.proposal import Request
    from stocktake.store.shared_tables import WRITTEN_COLUMNS

    for given in folders:
        if re.search("[\ud800-\udfff]", _as_utf8(given)) or not given.strip():
            raise ConfigError("--files takes the name of a folder, in UTF-8.")
        if "://" not in given and not os.path.isdir(folder := os.path.expanduser(given)):
            raise ConfigError(
                f"--files: {folder} is not a folder{'' if os.path.lexists(folder) else ': it does not exist'}."
            )
    roots = [_as_configured(given, config_folder) for given in folders]
    return Request(roots, [_as_configured(given, config_folder) for given in qdrant], WRITTEN_COLUMNS, progress)


def _as_configured(given: str, config_folder: Path) -> str:
    """A folder that was typed at the shell, spelled so that it means the same from the configuration's folder."""
    folder = os.path.expanduser(given)
    if not os.path.isdir(folder):
        return _as_utf8(given)
    relative = os.path.relpath(folder, config_folder)
    is_the_same = os.path.realpath(config_folder / relative) == os.path.realpath(folder)
    if (os.path.isabs(folder) and relative.startswith("..")) or not is_the_same:
        return _as_utf8(os.path.abspath(folder))
    return _as_utf8(f"./{relative}" if relative.startswith("~") else relative)


def _as_utf8(name: str) -> str:
    """A configuration names files in UTF-8, whatever the locale of the shell."""
    return os.fsencode(name).decode(errors="surrogateescape")


def _print_to_do(notes: Sequence[str]) -> None:
    for note in notes:
        print(f"To do: {printable(note)}", file=sys.stderr)


def _require_room(path: Path, *, force: bool) -> None:
    if os.path.exists(path) and not os.path.isfile(path):
        raise ConfigError(f"{path} is not a file. To see the configuration without writing it, use --print.")
    if os.path.lexists(path) and not force:
        raise Refused(f"{path} exists already. Use --update to add what it lacks, or --force to replace it.")
    if not os.path.isdir(path.parent):
        raise ConfigError(f"Cannot write {path}: there is no folder {path.parent}.")


def _write(path: Path, text: str, *, force: bool) -> None:
    """A failed write leaves the old file whole, or no file."""
    target = Path(os.path.realpath(path))
    replacing = force and target.exists()
    written = target.with_name(f".{target.name}.{os.getpid()}") if replacing else target
    try:
        with written.open("x", encoding="utf-8", newline="") as file:
            try:
                file.write(text)
                file.flush()
                if replacing:
                    os.fsync(file.fileno())
                    written.chmod(target.stat().st_mode)
                    written.replace(target)
            except OSError:
                written.unlink()
                raise
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from error


def _report(draft: "Draft", path: Path, config_words: str) -> None:
    output.say(f"Wrote {path}. Found:", "bold")
    for line in (*draft.found, *draft.shares):
        output.say(f"- {line}", indent=2)
    if draft.guesses:
        guesses = "1 guess is" if draft.guesses == 1 else f"{draft.guesses:,} guesses are"
        output.say(f"{guesses} commented out in the file, each with its reason.")
    if draft.attention:
        output.say()
        output.say("To do:", "yellow")
    for note in draft.attention:
        output.say(f"- {note}", indent=2)
    output.say()
    output.say(f"Next: stocktake check{config_words}", "bold")
    if draft.adopts:
        output.say(f"Then, to see what adoption would change: stocktake migrate --dry-run{config_words}")
