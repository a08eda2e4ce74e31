"""What the actions on mirrors share: finding the mirror of an issue, and remembering it in a plan."""

import json
from collections.abc import Mapping
from typing import Any

from stocktake.cleanup.actions.base import Context
from stocktake.core.config.mirror import MirrorSettings
from stocktake.core.errors import Refused
from stocktake.detect.mirrors.mirror import Mirror

# Every stored plan has these in its target, whether or not they are set. Any others are kept together, as JSON.
_IN_EVERY_TARGET = {
    **dict.fromkeys(("qdrant", "collection", "table", "key", "where")),
    "api_key_env": "QDRANT_API_KEY",
}


def mirror_of(context: Context) -> Mirror:
    code = context.issue.entity_code
    mirror = next((each for each in Mirror.all_of(context.site, context.registry) if each.code == code), None)
    if mirror is None:
        raise Refused(f"The mirror {code} is no longer configured.")
    return mirror


def target_of(mirror: Mirror) -> dict[str, str | None]:
    """The options that decide which points are ghosts."""
    settings, rows = mirror.settings, mirror.registry.rows
    options: dict[str, Any] = settings.index_options | {
        "key": settings.key[0] if len(settings.key) == 1 else list(settings.key) or None,
        **{name: getattr(settings, name) for name in ("on", "where", "strip_prefix", "vector")},
    }
    plain = {name: value for name, value in options.items() if name in _IN_EVERY_TARGET and isinstance(value, str)}
    others = {name: value for name, value in options.items() if name not in plain and value is not None}
    target = _IN_EVERY_TARGET | plain | {"rows": rows.table.qualified, "rows_where": rows.where}
    if others:
        target["options"] = json.dumps(others, sort_keys=True, default=str)
    if fingerprint := mirror.index.fingerprint():
        target["index"] = fingerprint
    return target


def settings_in(target: Mapping[str, Any]) -> MirrorSettings:
    """The mirror that a plan was made for, even if the configuration has changed since."""
    names = ("table", "key") if target["table"] else _IN_EVERY_TARGET
    plain = {name: target[name] for name in names if target[name] != _IN_EVERY_TARGET[name]}
    return MirrorSettings.read(plain | json.loads(target.get("options", "{}")))
