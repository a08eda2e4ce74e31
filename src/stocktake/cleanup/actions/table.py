"""Which actions repair which condition. A new action is one module, and one row here."""

from collections.abc import Mapping

from stocktake.catalog.actions.label import Label
from stocktake.catalog.actions.onboard import Onboard
from stocktake.catalog.actions.recount import Recount, RecountOrphans
from stocktake.catalog.actions.register_births import RegisterBirths
from stocktake.cleanup.actions.base import Action
from stocktake.cleanup.actions.delete_points import DeletePoints
from stocktake.cleanup.actions.quarantine import Quarantine
from stocktake.cleanup.actions.recount_counters import RecountCounters
from stocktake.cleanup.actions.register_by_sql import RegisterFiles, RegisterRelations
from stocktake.cleanup.actions.reindex import Reindex
from stocktake.cleanup.actions.remove_rows import RemovePhantomRows, RemoveUnusedRows
from stocktake.cleanup.actions.restore import Restore
from stocktake.core.conditions import CONDITIONS
from stocktake.core.config.settings import Config
from stocktake.core.errors import ConfigError
from stocktake.core.text import suggestion
from stocktake.store.issues.lookup import StoredFinding

_TABLE: tuple[tuple[str, type[Action], tuple[str, ...]], ...] = (
    ("register", RegisterBirths, ("missing_birth",)),
    ("register", RegisterFiles, ("stray_file",)),
    ("register", RegisterRelations, ("missing_relation",)),
    ("recount", Recount, ("drift", "rollup_mismatch", "phantom")),
    ("recount", RecountOrphans, ("reported_orphans",)),
    ("recount", RecountCounters, ("counter_drift",)),
    ("onboard", Onboard, ("unregistered",)),
    ("label", Label, ("label_missing",)),
    ("quarantine", Quarantine, ("stray_file",)),
    ("restore", Restore, ("phantom", "corrupt_file", "file_mismatch")),
    ("remove_rows", RemovePhantomRows, ("phantom",)),
    ("remove_rows", RemoveUnusedRows, ("unused_row",)),
    ("delete_points", DeletePoints, ("ghost",)),
    ("reindex", Reindex, ("unindexed", "stale_index")),
)

# By condition, and then by name.
ACTIONS: Mapping[str, Mapping[str, type[Action]]] = {
    condition: actions
    for condition in CONDITIONS
    if (actions := {name: action for name, action, conditions in _TABLE if condition in conditions})
}


def offered_actions(config: Config, issue: StoredFinding) -> dict[str, type[Action]]:
    """The actions for an issue, without those that are sure to be refused."""
    actions = ACTIONS.get(issue.condition, {})
    return {name: action for name, action in actions.items() if action.objection(config, issue) is None}


def require_known_actions(config: Config) -> None:
    """Raise if `[cleanup]` names an action that does not exist, or wants one approved that needs a person."""
    known = {name for name, _, _ in _TABLE}
    for option, names in (("auto", config.cleanup.auto), ("call", config.cleanup.call)):
        for name in names:
            if name not in known:
                raise ConfigError(f"cleanup.{option}: there is no action '{name}'.{suggestion(name, known)}")
    for name, action, _ in _TABLE:
        if action.removes_data and name in config.cleanup.auto:
            raise ConfigError(f"cleanup.auto: '{name}' removes or moves data, so it always needs a person's approval.")
