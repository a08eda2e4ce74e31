"""`init` must get invented layouts right: after it, one lost and one stray file are exactly what `check` reports.

That holds through ordinary use, and `init --update` learns a column that has come into use, and nothing twice.

`LAYOUTS=500 pytest -s tests/discover/test_invented_layouts.py` tries more of them, and prints the share.
"""

import os

import pytest

from tests.discover.invented import InventedSite
from tests.discover.sites import by_condition, init, remove, update

FIRST_SEED = int(os.environ.get("FIRST_SEED", "0"))
LAYOUTS = int(os.environ.get("LAYOUTS", "40"))


def what_went_wrong(site, seed):
    invented = InventedSite(seed)
    invented.build(site)
    faults = [invented.damage(site, invented.rows[2], 70_001)] if invented.is_damaged else []
    init(site)
    # The site goes on working: its next upload is from another month and team, and of another type and kind.
    invented.insert(site, [invented.new_row(invented.first_id + 1000, is_later=True)])
    invented.rename(site)
    faults.append(invented.damage(site, invented.rows[1], 70_002))
    cover = invented.add_covers(site)
    expected = dict(zip(("phantom", "stray_file"), map(sorted, zip(*faults, strict=True)), strict=True))
    found = by_condition(site.check())
    found.pop("unwatched_column", None)
    if found == expected:
        update(site)
        remove(site, cover)
        expected["phantom"] = sorted([*expected["phantom"], str(invented.first_id)])
        found = by_condition(site.check())
    if found == expected and not (found := update(site)):
        return None
    text = (site.folder / "stocktake.toml").read_text()
    return f"seed {seed}: {invented}\nexpected {expected}\nfound {str(found)[:400]}\n{text}"


@pytest.mark.slow
def test_invented_layouts_come_out_right(new_site):
    seeds = range(FIRST_SEED, FIRST_SEED + LAYOUTS)
    wrong = [problem for seed in seeds if (problem := what_went_wrong(new_site(), seed))]
    print(*wrong, f"{LAYOUTS - len(wrong)} of {LAYOUTS} layouts are right", sep="\n")
    # Some layouts cannot be told from their data, such as three files that are named 1, 2 and 3. The first 40 can.
    assert len(wrong) <= (LAYOUTS // 10 if FIRST_SEED + LAYOUTS > 40 else 0)
