"""`fold` and `is_plain` for many paths at once. One pass over the joined text replaces a call for each path."""

from collections.abc import Collection

from stocktake.integrations.file_store import fold


def fold_all(paths: Collection[str]) -> list[str]:
    joined = "\0".join(paths)
    return joined.lower().split("\0") if paths and joined.isascii() else list(map(fold, paths))


def are_plain(values: Collection[str]) -> bool:
    # As if each began after a slash: a leading dot or slash, or an empty value, then shows as well.
    joined = f"/{'/'.join(values)}/"
    return "//" not in joined and "/." not in joined


def stem(path: str) -> str:
    """A file's base name, less its extension."""
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name
