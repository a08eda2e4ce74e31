"""What the API takes. A field that is not named here is an error."""

from datetime import datetime

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, StrictBool

from stocktake.web.parameters import Globs, Note, Seen


class Decision(BaseModel):
    model_config = ConfigDict(extra="forbid")

    seen: Seen = Field(
        None, description="Refuse unless the issue or job still has this `state`, or the plan this `status`."
    )


class Approval(Decision):
    allow_large: StrictBool = Field(False, description="Consent to a plan whose `is_large` is true.")


class Rejection(Decision):
    reason: Note | None = None


class Proposal(Decision):
    action: Note
    match: Globs = Field([], description="Take the units that these globs name, in place of the abandoned ones.")
    replaces: int | None = Field(
        None, ge=0, description="The pending plan that you saw, or 0. Refuse if another person has made one since."
    )


class Archiving(Decision):
    reason: Note
    until: AwareDatetime | None = Field(None, lt=datetime.fromisoformat("9999-01-01T00:00Z"))
