"""Chooses the files that one run's budget is spent on."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from stocktake.detect.content.readings import Due
from stocktake.packing import Packed

_MOST_QUESTIONS = 2000  # a question about an ETag costs no byte of the budget, but it is a request


class FilesToRead:
    """The lowest ranks that fit the budget. With a budget above zero, that is at least one file."""

    def __init__(self, due: Packed[Due], budget: int | None, *, large_file_first: bool) -> None:
        self.files = Packed(Due)
        self.bytes = 0
        self.passed_over_a_large_file = False  # one that is larger than the whole budget, though its turn had come
        if budget is None:
            self.files, self.bytes = due, sum(each.size for each in due if each.may_read)
            return
        questions = (each for each in due if each.may_ask and not each.may_read)
        self.files.extend(islice(questions, _MOST_QUESTIONS))
        if budget > 0:
            self.files.extend(self._within(budget, due, large_file_first))

    def _within(self, budget: int, due: Packed[Due], large_file_first: bool) -> Iterator[Due]:
        # All files that one scan read have the same rank, so there are few ranks, and the files need no sorting.
        bytes_by_rank = Counter[float]()
        large = None  # the first in turn of the files that are larger than the whole budget
        for each in due:
            if each.may_read and each.size <= budget:
                bytes_by_rank[each.rank] += each.size
            elif each.may_read and (large is None or each.rank < large.rank):
                large = each
        last_rank, room = _last_rank(bytes_by_rank, budget)
        if large and large.rank <= last_rank:
            # It would never fit beside other files, so every second scan is given to such a file alone.
            if large_file_first or not any(size for rank, size in bytes_by_rank.items() if rank <= large.rank):
                self.bytes = large.size
                yield large
                return
            self.passed_over_a_large_file = True
        for each in due:
            if not each.may_read or each.size > budget or each.rank > last_rank:
                continue
            if each.rank == last_rank:
                if each.size > room:
                    continue
                room -= each.size
            self.bytes += each.size
            yield each


def _last_rank(bytes_by_rank: Counter[float], budget: int) -> tuple[float, int]:
    """The rank in which the budget runs out, and how much of it is left for that rank."""
    for rank, size in sorted(bytes_by_rank.items()):
        if size > budget:
            return rank, budget
        budget -= size
    return float("inf"), budget
