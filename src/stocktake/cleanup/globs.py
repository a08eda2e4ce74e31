"""`--match`: the units that a person names by globs, which are written as the lines of `ignore` are."""

import shlex
from collections.abc import Iterable, Sequence

from stocktake.detect.files.ignored import compile_globs
from stocktake.errors import Refused
from stocktake.units import file_path


def matching(globs: Sequence[str], units: Iterable[str], issue: str) -> list[str]:
    """The units that the globs name. Raises `Refused` for a glob that fits none, since that is a slip of the pen."""
    paths = {unit: file_path(unit) for unit in units}
    for glob in globs:
        try:
            spec = compile_globs([glob.removeprefix("!")])
        except ValueError:
            raise Refused(f"--match {shlex.quote(glob)} is no glob. Write it as a line of `ignore`.") from None
        if not any(map(spec.match_file, paths.values())):
            raise Refused(
                f"--match {shlex.quote(glob)} fits no unit of {issue}. "
                f"`stocktake issues show {shlex.quote(issue)}` lists them."
            )
    spec = compile_globs(globs)
    matched = [unit for unit, path in paths.items() if spec.match_file(path)]
    if not matched:
        raise Refused(f"The globs that start with ! leave no unit of {issue}.")
    return matched
