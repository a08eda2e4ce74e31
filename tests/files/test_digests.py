import random
import threading
import time

import pytest

from stocktake.files.digests import in_parallel


@pytest.mark.parametrize("seed", range(5))
def test_each_job_comes_back_once_and_in_order_however_it_was_run(seed):
    choice = random.Random(seed).choice
    kinds = [kind for _ in range(12) for kind in [choice(["cached", "on the disk", "large"])] * choice([1, 40, 70])]
    kinds += ["cached"] * 9000

    def read(number, _):
        if kinds[number] == "on the disk":
            time.sleep(0.0003)
        return -number

    results = in_parallel(read, range(len(kinds)), lambda number: kinds[number] != "large")
    assert list(results) == [(number, -number) for number in range(len(kinds))]


@pytest.mark.parametrize(("every", "seconds"), [(1, 0.001), (64, 0.04)])
def test_small_files_that_wait_for_a_disk_are_read_side_by_side(every, seconds):
    def read(number, _):
        time.sleep(seconds if number % every == 0 else 0)
        return threading.get_ident()

    threads = [thread for _, thread in in_parallel(read, range(400), lambda _: True)]
    assert threading.get_ident() not in threads[300:]
