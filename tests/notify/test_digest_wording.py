from dataclasses import replace
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from stocktake.core.conditions import with_command
from stocktake.notify.digest import Sender, write_digest
from stocktake.store.events.digests import DigestItem

SHOP = Sender("Shop", "https://stocktake.example.org")


def item(scope, change="opened", **facts):
    key = f"phantom:{scope}"
    advice = with_command("Restore them from a backup. " * 6, key, "restore")
    at = datetime(2030, 1, 31, tzinfo=UTC)
    return replace(DigestItem(key, change, "phantom", "critical", "33 rows have no file.", advice, 33, at), **facts)


def test_an_entry_has_a_count_in_plain_words_a_whole_command_and_a_link():
    message = write_digest([item("my docs/2")], SHOP)
    assert (message.title, message.tone) == ("Stocktake, Shop: 1 opened", "grave")
    assert "- my docs/2: 33 files are missing (critical). 33 rows have no file." in message.body
    assert "stocktake plans propose 'phantom:my docs/2' --action restore --by NAME" in message.body
    assert "Details: https://stocktake.example.org/issues/phantom:my%20docs%2F2\n" in message.body


def test_a_site_without_pages_gets_a_command():
    assert "Details: stocktake issues show phantom:docs" in write_digest([item("docs")], Sender("Shop")).body


def test_issues_that_share_a_line_are_still_counted():
    assert "a, b, c and 2 more: 165 files are missing" in write_digest([item(scope) for scope in "abcde"], SHOP).body


def test_growth_says_what_people_last_heard():
    assert "33 files are missing, up from 4" in write_digest([item("docs", "grown", earlier_count=4)], SHOP).body


def test_a_resolution_says_what_was_wrong():
    message = write_digest([item("docs", "resolved")], SHOP)
    assert ("- docs (was: 33 files are missing)" in message.body, message.tone) == (True, "good")


def test_the_sites_name_can_mention_nobody():
    assert not set("<@\n") & set(write_digest([item("docs")], Sender("<!channel>\n@all")).title)


@given(st.lists(st.sampled_from(["opened", "grown", "escalated", "resolved"]), min_size=1), st.integers(1, 300))
def test_a_message_fits_every_chat_service(changes, length):
    items = [item("é" * length + str(n), change, summary="x" * length) for n, change in enumerate(changes)]
    message = write_digest(items, SHOP)
    assert len(message.title + message.body) < 2000


def test_issues_that_share_a_line_name_a_cause():
    items = [item(scope, condition="unverifiable", summary=f"{scope}: the volume is empty.") for scope in "abc"]
    assert "For example: a: the volume is empty.\n  Next: Mend what" in write_digest(items, SHOP).body
