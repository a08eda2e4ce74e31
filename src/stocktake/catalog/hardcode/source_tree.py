"""A site's own source files: not those that git ignores, nor its dependencies, nor what a build made."""

import codecs
import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from stocktake.core.errors import Unreadable

MAX_SOURCE_CHARACTERS = 2_000_000

_NEVER_SOURCE = frozenset(
    {"node_modules", "bower_components", "jspm_packages", ".yarn", ".pnpm-store"}
    | {"site-packages", "dist-packages", "__pycache__", "__pypackages__", ".venv", ".tox", ".nox"}
    | {"dist", ".cache", ".next", ".nuxt", ".output", ".svelte-kit", ".turbo", ".vercel", ".git", ".hg"}
)
# pages/vendor/ and pages/coverage/ are a site's own. These are skipped only where tools put them.
_MAYBE_SOURCE = frozenset({"build", "out", "coverage", "htmlcov", "vendor", "third_party", "venv"})
_MANIFESTS = frozenset({"package.json", "pyproject.toml", "setup.py", "composer.json", "Gemfile", "go.mod"})
_ASSET_FOLDERS = ("public", "static", "assets", "js", "lib")
_MINIFIED = re.compile(r"[.-]min\.[cm]?js\Z")
_OTHER_LANGUAGES = frozenset(
    {".svelte", ".astro", ".html", ".htm", ".ejs", ".hbs", ".pug", ".njk", ".liquid", ".twig", ".jinja", ".erb"}
    | {".php", ".rb", ".go", ".rs", ".java", ".kt", ".scala", ".cs", ".ex", ".dart", ".swift", ".c", ".cpp", ".sql"}
)
_OVERLAP = 200


@dataclass(frozen=True)
class _IgnoreFile:
    folder: Path
    patterns: GitIgnoreSpec


def source_files(
    root: Path, top: Path, suffixes: Collection[str], on_error: Callable[[Unreadable], None]
) -> Iterator[Path]:
    """The files below `root`. Ignore files count from the repository's root down, or without one from `top`."""
    if os.path.isfile(root):
        if root.suffix not in suffixes:
            raise Unreadable(f"{root} is not in a language that Stocktake reads")
        yield root
        return
    files = _walk(root, top, suffixes, on_error)
    if first := next(files, None):
        yield first
        yield from files
    elif any(_walk(root, top, _OTHER_LANGUAGES, lambda _: None)) or _holds_only_other_files(root, suffixes):
        on_error(Unreadable(f"{root} has no source file in a language that Stocktake reads ({' '.join(suffixes)})"))


def _holds_only_other_files(root: Path, suffixes: Collection[str]) -> bool:
    """Skipped files count here: a folder of dependencies and their manifest is rightly clean."""
    verdicts = (os.path.splitext(name)[1] not in suffixes for _, _, names in os.walk(root) for name in names)
    return next(verdicts, False) and all(verdicts)


def _walk(root: Path, top: Path, suffixes: Collection[str], on_error: Callable[[Unreadable], None]) -> Iterator[Path]:
    waiting = [(root, _inherited_ignores(root, top))]
    while waiting:
        folder, ignores = waiting.pop()
        try:
            files, folders = _listing(folder, suffixes, is_root=folder == root)
            ignores = [*ignores, *_ignore_file(folder)]
        except OSError as error:
            if folder == root or not isinstance(error, FileNotFoundError):
                on_error(_unreadable(error, folder))
            continue
        yield from (path for path in files if not _is_ignored(path, "", ignores))
        waiting += ((path, ignores) for path in folders if not _is_ignored(path, "/", ignores))


def _listing(folder: Path, suffixes: Collection[str], *, is_root: bool) -> tuple[list[Path], list[Path]]:
    """The source files in a folder, and the folders that may hold more."""
    with os.scandir(folder) as listing:
        entries = {entry.name: entry for entry in listing}
    if is_root and not entries:
        raise Unreadable(f"the folder {folder} is empty; is it mounted, or checked out?")
    if not is_root and "pyvenv.cfg" in entries:
        return [], []
    holds_output = is_root or folder.name in _ASSET_FOLDERS or not _MANIFESTS.isdisjoint(entries)
    foreign = _NEVER_SOURCE | _MAYBE_SOURCE if holds_output else _NEVER_SOURCE
    return (
        [folder / name for name, entry in entries.items() if _is_source(entry, suffixes)],
        [folder / name for name in entries.keys() - foreign if entries[name].is_dir(follow_symlinks=False)],
    )


def read_source(path: Path, matters: Callable[[str], bool]) -> str | None:
    """The text of a file, with plain line ends, unless nothing in it `matters` or it is gone."""
    try:
        with path.open("rb") as file:
            is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        # All that is looked for is ASCII, so a file in a legacy encoding loses nothing.
        with path.open(encoding="utf-16" if is_wide else "utf-8-sig", errors="replace") as file:
            text = file.read(MAX_SOURCE_CHARACTERS + 1)
            if len(text) <= MAX_SOURCE_CHARACTERS:
                return text if matters(text) else None
            while not matters(text):
                if not (more := file.read(MAX_SOURCE_CHARACTERS)):
                    return None
                text = text[-_OVERLAP:] + more
    except FileNotFoundError:
        return None
    except OSError as error:
        raise _unreadable(error, path) from error
    raise Unreadable(f"{path} is over the limit of {MAX_SOURCE_CHARACTERS:,} characters, and mentions catalog data")


def repository_root(folder: Path) -> Path | None:
    return next((place for place in (folder, *folder.parents) if os.path.exists(place / ".git")), None)


def _is_source(entry: os.DirEntry[str], suffixes: Collection[str]) -> bool:
    return os.path.splitext(entry.name)[1] in suffixes and not _MINIFIED.search(entry.name) and entry.is_file()


def _inherited_ignores(root: Path, top: Path) -> list[_IgnoreFile]:
    top = repository_root(root) or top
    ignores: list[_IgnoreFile] = []
    for folder in reversed((root, *root.parents)):
        if _is_ignored(folder, "/", ignores):  # naming an ignored folder in the configuration overrules git
            ignores = []
        if folder != root and folder.is_relative_to(top):
            try:
                ignores += _ignore_file(folder)
            except OSError as error:
                raise _unreadable(error, folder) from error
    return ignores


def _ignore_file(folder: Path) -> list[_IgnoreFile]:
    if not (folder / ".gitignore").is_file():
        return []
    lines = (folder / ".gitignore").read_text("utf-8-sig", "surrogateescape").splitlines()
    return [_IgnoreFile(folder, GitIgnoreSpec.from_lines(filter(_is_pattern, lines)))]


def _is_pattern(line: str) -> bool:
    """Git passes over a malformed line."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _is_ignored(path: Path, ending: str, ignores: list[_IgnoreFile]) -> bool:
    """The deepest ignore file that has a say decides."""
    for ignore in reversed(ignores):
        verdict = ignore.patterns.check_file(path.relative_to(ignore.folder).as_posix() + ending).include
        if verdict is not None:
            return verdict
    return False


def _unreadable(error: OSError, path: Path) -> Unreadable:
    return Unreadable(f"cannot read {error.filename or path}: {error.strerror}")
