"""Whatever rows and files hold, `init` writes a configuration that `check` can run."""

import json
import random

import pytest

from tests.discover.sites import init

PIECES = [*"*?[]{}#!\\'\"% .,;|_-\t²é", "..", "thumb", "%C3", "7", "000", "2026", "https://x.example", "**", "a" * 12]


def odd_text(choose, *more):
    return "".join(choose.choices([*PIECES, *more], k=choose.randint(1, 4)))


@pytest.mark.parametrize("seed", range(12))
def test_odd_names_give_a_configuration_that_runs(site, seed):
    choose = random.Random(seed)
    folder, mark, key = (odd_text(choose).replace("/", "") + "x" for _ in range(3))
    site.sql('CREATE TABLE docs (id int PRIMARY KEY, "na.me" text, meta text, kind text)')
    for number in range(1, 7):
        name = f"{odd_text(choose)}{number}.pdf".replace("/", "")
        # PostgreSQL can take no field from JSON that spells NUL or half a surrogate pair, so no rule may need it then.
        meta = json.dumps({key: name, "other": odd_text(choose, "/", *(["\0", "\ud800"] if seed % 2 else []))})
        site.sql(
            "INSERT INTO docs VALUES (%s, %s, %s, %s)",
            [number, name if seed % 2 else None, meta, odd_text(choose, "/")],
        )
        site.files(f"up/{folder}/{name}", f"up/thumbs/{number}{mark}\udce9.webp")
    site.files(f"up/{odd_text(choose, chr(0xDCE9), chr(10)).replace('/', '')}y/unknown.bin")
    init(site)
    conditions = {finding.condition for finding in site.check().findings}
    assert conditions <= {"stray_file", "unmonitored"}
