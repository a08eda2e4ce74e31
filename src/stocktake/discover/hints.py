"""What the names of tables, columns and folders suggest.

A name never makes a rule. It only decides among rules that the data supports equally well, and whether a file that most
rows have is one that every row needs.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache

from stocktake.db.tables import words


def _any_word(alternatives: str) -> Callable[[str], bool]:
    pattern = re.compile(rf"\b(?:{alternatives})s?\b")
    return lru_cache(maxsize=10_000)(lambda name: bool(pattern.search(words(name))))


_FILE_WORDS = (
    r"\w*(?<!pro)file\w*|\w*path|\w*image|img|photo|picture|avatar|logo|icon|cover|thumb\w*|\w*attachment|upload|"
    r"document|media|banner|video|audio|pdf|blob|asset|(?:storage|object|s) key"
)
_DERIVED = r"thumb\w*|preview|small|medium|large|tiny|mini|resized?|optimi[sz]ed|conversion|variant|style|rendition"

names_files = _any_word(_FILE_WORDS)
is_label = _any_word(r"orig\w*(?! path)|download|display|title|label|caption|alt|upload name")
is_about_people = _any_word("user|account|member|profile|person|people|team|group|org|organi[sz]ation|customer")
holds_secrets = _any_word(r"\w*session|\w*token|\w*secret|credential|api ?key|password|nonce|otp|invit\w*")
# Only a table whose name ends in such a word is one: `audit_reports` and `activity_photos` are a site's content.
_LOG_ENDING = r"(?: entry| entrie| item| record)?(?=s?$)"
is_log = _any_word(rf"(?:log|\w*logentry|audit(?:log| ?trail| event)?|activity){_LOG_ENDING}")
is_audit_log = _any_word(
    rf"(?:\w*logentry|audit ?(?:trail|event)|(?:audit|activity|admin|action|event|access|upload) ?log){_LOG_ENDING}"
)
keeps_old_versions = _any_word(r"\w*revision|version|history|historical\w*|deleted|backup|bak|outbox|trash|snapshot")
is_derived = _any_word(_DERIVED)
is_optional = _any_word(rf"{_DERIVED}|avatar|profile|logo|icon|cover|banner|cache|meta|metadata|hls|dash|transcod\w*")
is_a_route = _any_word(rf"{_DERIVED}|size|resolve|cache|short|url|download|api|view|show|redirect")
is_portrait = _any_word("avatar|profile")
is_original = _any_word("orig|original|full|source|master|raw")
is_discarded = _any_word(r"\w*trash\w*|tombstone|deleted|removed|backup|bak|old|tmp|temp|quarantine")
is_the_applications_own = _any_word("backup|dump|tmp|temp|cache|log|export|import|plugin|theme|session|trash|tombstone")
is_placeholder = _any_word("default|placeholder|missing|blank|no ?(?:image|photo|avatar)")
says_there_is_no_file = _any_word(
    "deleted?|purged|removed|expired|remote|external|link|url|pending|failed|uploading|uploaded|local|cached"
)
says_folder = _any_word("folder|dir|directory")
names_a_store = _any_word("provider|storage|store|backend|service|disk|driver|adapter|location|bucket|remote|local|s3")
names_a_place = _any_word(r"\w*path|folder|\w*dir|directory|location|uri|root|prefix|home")
can_be_renamed = _any_word("name|slug|title|label|username|login|handle")
sorts_rows = _any_word("type|kind|status|state|mimetype")
is_an_extension = _any_word(r"(?:file)?ext|\w*extension|suffix")
is_size = _any_word(r"\w*size|\w*byte|length|len")
is_time_of_change = _any_word(r"updat\w*|modif\w*|changed|edited|mtime")
is_time_of_upload = _any_word(r"creat\w*|upload\w*|insert\w*|added|timestamp")
refers_to_a_row = _any_word("id|uuid|guid|by|owner|user|tenant")
is_identifier = _any_word("id|uuid|guid|key|oid|code|number|no")


def is_about_storing_files(name: str) -> bool:
    """Whether it is a word such as `uploads` or `original`, which an application's author gives to a folder."""
    return names_files(name) or is_optional(name) or is_original(name)


def is_about_the_past(table: str) -> bool:
    return is_log(table) or keeps_old_versions(table)


def likeness(names: str, folders: str) -> int:
    """How many words of some table and column names are also words of a path."""
    return len(_stems(names) & _stems(folders))


@cache
def _stems(text: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s")[:6] for word in words(text).split() if len(word) > 2)
