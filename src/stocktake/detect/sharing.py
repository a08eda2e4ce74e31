"""How a run shares its work with other workers. Whoever has a store provides the means."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, Protocol

Work = Literal["checks", "content"]
Take = Callable[[str], bool]  # asks for a piece by its name; only one who gets True may do it


class Helpers(Protocol):
    """The other workers, as the run that leads sees them. Instructions and results are what JSON can hold."""

    def share(
        self, work: Work, pieces: Iterable[tuple[str, Any]], do: Callable[[Take], None], accept: Callable[[Any], None]
    ) -> None:
        """Return when each piece, a name with its instructions, has been done once: here, or by a helper.

        `do` is called at least once, and does the pieces that it can take. `accept` gets each helper's result.
        """


class OfferedPieces(Protocol):
    """The pieces of a run, as a helper sees them. What it takes and does not deliver falls back to the run."""

    def turns(self) -> Iterable[list[str]]:
        """The names of the pieces that are meant for this helper, and then of all that are still free."""

    def take(self, name: str) -> Any:
        """A piece's instructions; None if it is too late."""

    def deliver(self, name: str, result: Any) -> None: ...
