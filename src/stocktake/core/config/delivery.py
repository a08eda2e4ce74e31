"""The sections that say who is told, and what may be repaired."""

from typing import Annotated

from stocktake.core.conditions import CONDITIONS, Severity
from stocktake.core.config.section import Before, Section
from stocktake.core.config.values import Name, Names, Number, Variable, between
from stocktake.core.text import suggestion


def _as_settings(given: object) -> object:
    """TOML reads `app.open = true` as a table that holds a flag. PostgreSQL wants one name, and text."""
    if not isinstance(given, dict):
        return given
    settings: dict[str, object] = {}
    waiting = list(given.items())
    for name, value in waiting:
        if isinstance(value, dict):
            waiting.extend((f"{name}.{part}", inner) for part, inner in value.items())
        elif isinstance(value, bool | int | float):
            settings[name] = str(value).lower()
        else:
            settings[name] = value
    return settings


class CleanupSettings(Section):
    """The actions' names are checked by `cleanup.actions.table`, which knows them."""

    auto: tuple[Name, ...] = ()
    max_share: Annotated[Number, between(0, 1)] = 0.2
    call: dict[Name, Names] = {}
    settings: Annotated[dict[Name, str], Before(_as_settings)] = {}

    def called_by(self, action: str) -> str | None:
        """The action's functions as one text, which is how a plan remembers them."""
        return ", ".join(self.call.get(action, ())) or None


class NotifySettings(Section):
    url_env: Variable
    min_severity: Severity = "warning"


def _types_exist(issue_types: tuple[str, ...]) -> tuple[str, ...]:
    known = {condition.issue_type for condition in CONDITIONS.values()}
    for issue_type in issue_types:
        if issue_type not in known:
            raise ValueError(f"'{issue_type}' is no issue type.{suggestion(issue_type, known)}")
    return issue_types


class WebhookSettings(Section):
    url: Name
    secret_env: Variable
    issue_types: Annotated[Names, _types_exist] | None = None


class HeartbeatSettings(Section):
    url_env: Variable
