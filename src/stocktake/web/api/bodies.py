"""What the API takes. A field that is not named here is an error."""

from datetime import datetime

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, StrictBool

from stocktake.web.parameters import Note, Seen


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


class Archiving(Decision):
    reason: Note
    until: AwareDatetime | None = Field(None, lt=datetime.fromisoformat("9999-01-01T00:00Z"))
