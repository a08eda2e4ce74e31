"""Writes a proposal as a template: as it is, a little wider or narrower, or loosely, for a row's extras."""

import re
from collections.abc import Iterable, Iterator

from stocktake.discover.files.alignment import Part, Parts

_ANY = Part("*", "wildcard")
_SLASH = Part("/", "separator")


def written(parts: Iterable[Part]) -> str:
    """Wildcards that have only punctuation between them become one."""
    text = "".join("\0" if part.text == "*" else part.text for part in parts)
    return re.sub(r"\0(?:[-_. ]*\0)*", "*", text)


def narrowest(parts: Parts) -> str:
    return written(Part(part.fallback or part.text, part.kind) for part in parts)


def alternatives(parts: Parts, *, is_distinctive: bool) -> Iterator[str]:
    """What else to try where a proposal misses some rows, or gives some more than one file."""
    yield written(Part(part.fallback, "field") if part.kind == "wildcard" and part.fallback else part for part in parts)
    yield narrowest(parts)
    loose = [at for at, part in enumerate(parts) if part.kind in ("word", "field")]
    name_start = _name_start(parts)
    for wild in (*([at] for at in loose), [at for at in loose if at >= name_start]):
        yield written(_ANY if at in wild else part for at, part in enumerate(parts))
    if is_distinctive:
        text = written(parts)
        yield f"**/{text}"
        yield re.sub(r"(?<![^/])(\*/)+", "**/", text)
        if is_in_name(parts):
            name = written(parts[name_start:])
            yield from (f"{parts[0].text}/**/{name}",) if parts[0].kind == "word" and name_start else ()
            yield f"**/{name}"
        if parts[-1].kind == "extension" and parts[-2].kind == "anchor":
            yield f"{written(parts[:-1])}*"


def without_the_name(parts: Parts) -> str | None:
    """The proposal with any name in the row's own folder; None if the row has no folder of its own."""
    folder = parts[: _name_start(parts)]
    is_own = any(part.kind == "field" and "[" not in part.text for part in folder)
    return f"{written(folder)}*" if is_own and is_in_name(parts) else None


def is_in_name(parts: Parts) -> bool:
    """Whether the anchor is in the file's name, and not in a folder's."""
    return any(part.kind == "anchor" for part in parts[_name_start(parts) :])


def has_a_definite_name(parts: Parts) -> bool:
    return is_in_name(parts) or all(part.kind != "wildcard" for part in parts[_name_start(parts) :])


def extras_by_name(parts: Parts, *, has_extension: bool) -> str:
    """For thumbnails and the like. Tomorrow's may have another style, size or type, so those are left open."""
    name_start = _name_start(parts)
    anchor = next(at for at, part in enumerate(parts) if part.kind == "anchor")
    first_field = next(at for at, part in enumerate(parts) if part.kind in ("field", "anchor") or part.fallback)
    folder = [_ANY if part.kind == "word" and at > first_field else part for at, part in enumerate(parts[:name_start])]
    before, after = parts[name_start:anchor], parts[anchor + 1 :]
    start = (
        ""
        if not before
        else f"*{before[-1].text}"
        if before[1:] and before[-1].kind == "separator"
        else written(before)
    )
    field, end = parts[anchor].text, written(after)
    if after[1:] and after[0].kind == "separator":
        end = f"{after[0].text}*"
    elif not after and has_extension and "|stem" not in field:
        field, end = f"{field[:-1]}|stem}}", ".*"
    return f"{written(folder)}{start}{field}{end}"


def extras_by_folder(parts: Parts) -> list[str]:
    """The whole of a row's folder, and then the part of it that this proposal is about."""
    anchor = next(at for at, part in enumerate(parts) if part.kind == "anchor")
    end = parts.index(_SLASH, anchor) + 1
    has_a_named_part = parts[end].kind == "word" and parts[end + 1 : end + 2] == (_SLASH,)
    folders = [parts[:end], parts[: end + 2]] if has_a_named_part else [parts[:end]]
    # Without padding, the folder of row 1 also holds those of rows 10 and 100.
    below = "*" if "|groups" in parts[anchor].text and ":0" not in parts[anchor].text else "**"
    return [*(f"{written(folder)}{below}" for folder in folders), *([written(parts)] * has_a_definite_name(parts))]


def _name_start(parts: Parts) -> int:
    return next((at + 1 for at in reversed(range(len(parts))) if parts[at] == _SLASH), 0)
