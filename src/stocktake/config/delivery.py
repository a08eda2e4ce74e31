"""The sections that say who is told, and what may be repaired."""

from pydantic import Field, field_validator

from stocktake.conditions import CONDITIONS, Severity
from stocktake.config.values import Name, Names, Section, Variable
from stocktake.text import suggestion


class CleanupSettings(Section):
    """The actions' names are checked by `cleanup.actions.table`, which knows them."""

    auto: tuple[Name, ...] = ()
    max_share: float = Field(0.2, ge=0, le=1)
    call: dict[Name, Name] = Field(default_factory=dict)


class NotifySettings(Section):
    url_env: Variable
    min_severity: Severity = "warning"


class WebhookSettings(Section):
    url: Name
    secret_env: Variable
    issue_types: Names | None = None

    @field_validator("issue_types")
    @classmethod
    def _types_exist(cls, issue_types: tuple[str, ...]) -> tuple[str, ...]:
        known = {condition.issue_type for condition in CONDITIONS.values()}
        for issue_type in issue_types:
            if issue_type not in known:
                raise ValueError(f"'{issue_type}' is no issue type.{suggestion(issue_type, known)}")
        return issue_types


class HeartbeatSettings(Section):
    url_env: Variable
