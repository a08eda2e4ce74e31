"""What the API gives about the status. A field that is not named here never leaves the server."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from stocktake.model import Model, VerificationStatus


class Check(BaseModel):
    code: str
    reason: str


class Health(BaseModel):
    ok: bool
    failing: list[Check]


class Figures(BaseModel):
    """Null is a figure that could not be measured."""

    counted: int | None
    actual: int | None
    orphan: int | None
    phantom: int | None
    gap: int | None


class Flag(BaseModel):
    """A finding that still holds."""

    coalesce_key: str
    flag: str
    condition: str
    title: str
    scope: str
    registry_code: str | None
    count: int
    summary: str
    next_action: str
    archived: bool
    unfiled: str | None = Field(description="Why it has no issue, if the issue table refused its row.")


class Registry(Figures):
    code: str
    name: str
    model: Model
    parent_code: str | None
    composition_level: str | None
    species: str | None
    verification_status: VerificationStatus
    warning_flags: list[str]
    next_action: str | None
    pinned: bool
    is_stale: bool
    scanned_at: datetime | None
    details: dict[str, Any]
    flags: list[Flag]
    every: float = Field(description="The seconds between its scans.")
    cost: float | None = Field(description="The seconds that its last scan took.")


class Day(Figures):
    until: datetime = Field(description="The figures are the last of the day that ends then.")
    worst: int | None = Field(description="The most units that were wrong at any scan of that day.")


class RegistryWithHistory(Registry):
    history: list[Day]


class Total(Figures):
    value: str | None
    registries: int
    unmeasured: int
    phantom_status: Literal["RATIFIED", "PIVOT_MISSING"]


class Scan(BaseModel):
    started_at: datetime
    finished_at: datetime
    complete: bool
    covered_everything: bool


class Verdict(BaseModel):
    status: VerificationStatus
    headline: str
    summary: str = Field(description="What is wrong, and how much.")


class Content(BaseModel):
    """The files that have a checksum, and how much of them has been read."""

    bytes: int
    bytes_read: int
    files: int
    files_read: int
    share: float
    oldest_reading: datetime | None


class Status(Health):
    archived: list[Check] = Field(description="Archived issues outside the registries. They hold, and fail no check.")
    last_scan: Scan | None
    total: Total | None
    verdict: Verdict
    flags: list[Flag]
    blind_spots: list[str] = Field(description="What is not known just now, and why.")
    checked: dict[str, int] = Field(description="How many of what were checked, such as `file`.")
    left_out: list[str]
    content: Content | None
