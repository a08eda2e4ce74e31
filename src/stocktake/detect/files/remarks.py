"""What a report says of a root besides its findings: what was left out, and which files were kept for being mentioned.

Each remark goes to one of the registries that share the root, so that a report makes it once.
"""

from collections import Counter
from collections.abc import Sequence

from stocktake.detect.files.root_check import RootCheck
from stocktake.detect.outcome import Tally
from stocktake.integrations.file_store import QUARANTINE_FOLDER


def add_remarks(tally: Tally, code: str, checks: Sequence[RootCheck]) -> None:
    for rule in (rule for check in checks for rule in check.root.rules if rule.code == code and rule.settings.where):
        tally.left_out.append(f"Only the rows where `{rule.settings.where}` are checked for their files.")
    mentioned_in: Counter[str] = Counter()
    for check in (check for check in checks if check.strays is not None):
        root, main = check.root, max(check.codes, key=check.census.files.__getitem__)
        said_by: dict[str, str] = {}
        for rule in root.rules:
            for line in rule.settings.ignore:
                said_by.setdefault(line, rule.code if rule.code in check.codes else main)
        if ignored := [line for line, speaker in said_by.items() if speaker == code]:
            tally.left_out.append(f"Not checked in {root.place}, because of `ignore`: {', '.join(ignored)}")
        if code != main:
            continue
        figures = root.store.details(root.grace)
        tally.details |= figures
        tally.notes += root.store.notes(figures)
        if check.mentions:
            mentioned_in.update(check.mentions.columns())
            tally.notes += check.mentions.notes()
            tally.left_out += check.mentions.left_out()
        if not root.store.may_enter(f"{QUARANTINE_FOLDER}/"):
            tally.notes.append(
                f"This user may not enter {QUARANTINE_FOLDER}/ in {root.place}, so it cannot tell whether an absent "
                "file has a copy there. The worker can."
            )
    if mentioned_in:
        tally.details |= {"mentioned_files": mentioned_in.total(), "mentioned_in": dict(mentioned_in)}
