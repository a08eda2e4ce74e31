"""Plans one check for each path and each schema of `[hardcode]`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from stocktake.core.errors import Unreadable, import_extra
from stocktake.core.model import EVERYTHING
from stocktake.core.units import Units
from stocktake.detect.outcome import Check, Outcome, Scope, counted
from stocktake.site.survey import Site

# Yields the faults of each file or object by unit, and adds to the list what it cannot read.
Reviewer = Callable[[list[Unreadable]], Iterator[dict[str, str]]]

_MOST_EXAMPLES = 200
_MOST_REASONS = 5
_NOUNS = {"hardcode": ("line", "files_read"), "database_hardcode": ("object", "objects_read")}


def checks(site: Site) -> list[Check]:
    settings = site.config.hardcode
    if settings is None:
        return []
    from stocktake.catalog.hardcode.vocabulary import Vocabulary

    # A code that is only its table's name has no shape to learn.
    registries = site.registries.values() if site.catalog else ()
    vocabulary = Vocabulary([one.code for one in registries if one.code != one.outline.table])
    reviewers: list[tuple[str, Scope, Reviewer]] = []
    for path in dict.fromkeys(settings.paths):
        import_extra("ast_grep_py", "code")
        import_extra("sqlglot", "code")
        from stocktake.catalog.hardcode.paths import review_path

        reviewer = partial(review_path, site.config.path(path), site.config.folder, vocabulary)
        reviewers.append(("hardcode", Scope(path, "path"), reviewer))
    for schema in dict.fromkeys(settings.schemas):
        import_extra("sqlglot", "code")
        from stocktake.catalog.hardcode.schemas import review_schema

        if schema != site.config.store.schema_name:
            reviewer = partial(review_schema, site.reader, schema, vocabulary)
            reviewers.append(("database_hardcode", Scope(schema, "schema"), reviewer))
    return [
        Check(f"{scope.code}: hard-coding", (scope,), partial(_run, site, condition, scope, reviewer))
        for condition, scope, reviewer in reviewers
    ]


def _run(site: Site, condition: str, scope: Scope, reviewer: Reviewer) -> Outcome:
    if site.catalog_failure:
        raise Unreadable("the catalog, whose codes are looked for, could not be read")
    failures: list[Unreadable] = []
    faults: dict[str, str] = {}
    outcome, read = Outcome(), 0
    for found in reviewer(failures):
        faults |= found
        read += 1
    reasons = sorted(map(str, failures))
    for reason in reasons[:_MOST_REASONS]:
        outcome.fail(scope, reason)
    if len(reasons) > _MOST_REASONS:
        outcome.fail(scope, f"there are {len(reasons) - _MOST_REASONS:,} more such failures")
    units, (noun, figure) = Units.detailed(faults.items()), _NOUNS[condition]
    summary = f"{counted(units, noun, f'in {scope.code} fakes', f'in {scope.code} fake')} what the catalog should say."
    examples = {unit: faults[unit] for unit in units.names[:_MOST_EXAMPLES]}
    evidence: dict[str, Any] = {"examples": examples, figure: read}
    covered = None if failures else EVERYTHING
    return outcome.record(condition, scope, units, summary, covered=covered, **evidence)
