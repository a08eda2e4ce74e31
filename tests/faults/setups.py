"""The ways in which Stocktake is installed for a run, and its configuration in each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Setup:
    name: str
    store: str  # "same database", "other database" or "other server"
    adopted: bool = False
    refuses_repeats: bool = False  # the adopted outbox takes one event of each type for each issue
    pooled: bool = False
    replica: bool = False
    marker: bool = True
    unruly: bool = False  # the site and the operator of the package `unruly`
    bucket: bool = False
    lanes: int = 3  # in each lap of a long run

    @property
    def folder(self):
        return not self.bucket

    @property
    def issue_schema(self):
        return "public" if self.adopted else "stocktake"


PLAIN = Setup("plain", "same database", marker=False)
SETUPS = (
    PLAIN,
    Setup("apart", "other server", adopted=True, refuses_repeats=True),
    Setup("pooled", "same database", adopted=True, pooled=True),
    Setup("replica", "other database", replica=True),
    Setup("unruly", "other database", marker=False, unruly=True, lanes=4),
    Setup("unruly bucket", "other database", marker=False, unruly=True, bucket=True, lanes=1),
)

_ADOPTION = """
[store]
issues = "public.system_issues"
outbox = "public.event_outbox"
event_types = "public.event_type_registry"
issue_values = { code = "'ours'" }
severities = { info = "note", high = "alarm", critical = "alarm" }
outbox_columns = { ref_table = "about_table", ref_id = "about_ref" }
event_type_values = { lane = "'ours'" }
"""


def configuration(setup, webhook_url, patience):
    return f"""
[scan]
lock_timeout = "{patience}"
replica_wait = "{patience}"
settle = "0s"

[mentions]
skip = ["effects", "witness"]  # the run's own logs
{_ADOPTION if setup.adopted else ""}
[catalog]
table = "catalog"

[births]
table = "births"
code = "entity_code"
collection = "collection_name"
column = "code"

[cleanup]
auto = ["recount"]
call = {{ register = "note_call" }}
settings = {{ "site.may_count" = "yes" }}

[webhook.app]
url = "{webhook_url}"
secret_env = "HOOK_SECRET"

[registry.tags]
births = false

[registry.owners]
births = false
counters = [{{ column = "item_count", of = "items.owner_id" }}]

[[registry.items.relations]]
column = "shelf_id"
to = "shelves.id"
register = "UPDATE items SET shelf_id = 1 WHERE id = %(unit)s::int"

[registry.docs]
births = false
remove = "DELETE FROM docs WHERE id = %(unit)s::int"

[registry.docs.files]
root = "up"
column = "path"
grace = "0s"  # so that no stray file is excused, and a plan can move one at once
register = "INSERT INTO docs (path) VALUES (%(unit)s)"
{'marker = ".mounted"' if setup.marker else ""}
"""
