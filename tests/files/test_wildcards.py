import re

from hypothesis import given, settings
from hypothesis import strategies as st

from stocktake.core import fingerprints
from stocktake.core.fingerprints import Fingerprints
from stocktake.files.wildcards import ANY_FOLDERS, ANYTHING, WITHIN_A_NAME, Patterns

SPANS = {WITHIN_A_NAME: "[^/]*", ANYTHING: ".*", ANY_FOLDERS: "(?:.*/)?"}
letters = list("ab/*é")
patterns = st.lists(st.sampled_from([*letters, *SPANS]), min_size=1, max_size=6).map("".join)


@settings(max_examples=300, derandomize=True)
@given(patterns=st.lists(patterns, max_size=6), paths=st.lists(st.text(letters, max_size=7), max_size=12))
def test_patterns_agree_with_regular_expressions(patterns, paths):
    patterns = [pattern for pattern in patterns if SPANS.keys() & set(pattern)]
    expressions = {pattern: "".join(SPANS.get(each) or re.escape(each) for each in pattern) for pattern in patterns}
    expected = {(pattern, path) for pattern in patterns for path in paths if re.fullmatch(expressions[pattern], path)}
    assert set(Patterns(patterns).matching(paths)) == expected


def test_a_path_is_looked_up_only_a_few_times_however_many_rows_share_a_name(monkeypatch):
    patterns = Patterns(f"tenant/{number}/{WITHIN_A_NAME}/image.jpg" for number in range(5000))
    contains, lookups = Fingerprints.__contains__, []
    monkeypatch.setattr(Fingerprints, "__contains__", lambda self, text: lookups.append(text) or contains(self, text))
    assert len(list(patterns.matching(["tenant/1234/small/image.jpg"]))) == 1
    assert len(lookups) <= 3


def test_fingerprints_answer_the_same_once_they_have_spilled(monkeypatch):
    monkeypatch.setattr(fingerprints, "_MOST_IN_A_SET", 10)
    texts = [str(number) for number in range(300)]
    held = Fingerprints(texts[:100])
    assert list(held.select(texts, texts)) == texts[:100]
    held.update(texts[100:200])
    held.update(texts[200:203])
    assert list(held.select(texts, texts)) == texts[:203]
