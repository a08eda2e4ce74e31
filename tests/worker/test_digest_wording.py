from datetime import UTC, datetime

from stocktake.conditions import with_command
from stocktake.events.digests import DigestItem
from stocktake.notify.digest import write_digest


def item(scope, change="opened"):
    key = f"stray_file:{scope}"
    advice = with_command("Move them to the quarantine. " * 6, key, "quarantine")
    at = datetime(2030, 1, 31, tzinfo=UTC)
    return DigestItem(key, change, "stray_file", "warning", "No row refers to 33 files.", advice, 33, at)


def test_an_entry_has_a_plain_title_a_count_and_a_whole_command():
    body = write_digest([item("docs")]).body
    assert "File without a row, stray_file:docs (warning): No row refers to 33 files." in body
    assert "stocktake plans propose stray_file:docs --action quarantine --by NAME" in body


def test_issues_that_share_a_line_are_still_counted():
    assert "with 165 units in all" in write_digest([item(scope) for scope in "abcde"]).body


def test_an_issue_that_came_back_is_not_called_resolved():
    assert "Resolved" not in write_digest([item("docs", "resolved"), item("docs", "opened")]).body
    assert "Resolved" in write_digest([item("docs", "opened"), item("docs", "resolved")]).body
