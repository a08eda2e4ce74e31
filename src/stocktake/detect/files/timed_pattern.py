"""A configured regular expression that cannot hang a scan."""

import time
from typing import Any

from stocktake.errors import Unreadable

_FIRST_SECONDS = 2.0
_SECONDS_FOR_EACH_NAME = 0.0005  # a hundred times what an ordinary pattern takes


class TimedPattern:
    """Some patterns take hours on one name. This one has a budget, which grows with the names that it is tried on."""

    def __init__(self, pattern: str, description: str) -> None:
        import regex

        self._compiled = regex.compile(pattern)
        self._description = description
        self._seconds_left = _FIRST_SECONDS

    def search(self, name: str) -> Any:
        # The thread's own time, because other checks and a busy machine must not use the budget up.
        started = time.thread_time()
        try:
            found = self._compiled.search(name, timeout=_FIRST_SECONDS)
            self._seconds_left += _SECONDS_FOR_EACH_NAME - (time.thread_time() - started)
        except TimeoutError:
            found, self._seconds_left = None, -1
        if self._seconds_left < 0:
            raise Unreadable(f"{self._description} takes too long on names such as {name[:80]!r}; simplify it")
        return found
