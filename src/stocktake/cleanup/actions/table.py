"""Which actions repair which condition."""

from collections.abc import Mapping

from stocktake.cleanup.actions.base import Action
from stocktake.cleanup.actions.delete_points import DeletePoints
from stocktake.cleanup.actions.label import Label
from stocktake.cleanup.actions.onboard import Onboard
from stocktake.cleanup.actions.quarantine import Quarantine
from stocktake.cleanup.actions.recount import Recount
from stocktake.cleanup.actions.recount_counters import RecountCounters
from stocktake.cleanup.actions.register_births import RegisterBirths
from stocktake.cleanup.actions.register_by_sql import RegisterFiles, RegisterRelations

ACTIONS: Mapping[str, Mapping[str, type[Action]]] = {
    "missing_birth": {"register": RegisterBirths},
    "stray_file": {"register": RegisterFiles, "quarantine": Quarantine},
    "missing_relation": {"register": RegisterRelations},
    "drift": {"recount": Recount},
    "rollup_mismatch": {"recount": Recount},
    "phantom": {"recount": Recount},
    "counter_drift": {"recount": RecountCounters},
    "unregistered": {"onboard": Onboard},
    "label_missing": {"label": Label},
    "ghost": {"delete_points": DeletePoints},
}
