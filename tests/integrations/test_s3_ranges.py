"""Listing ranges of keys side by side loses and doubles no key, whatever the keys and the store's order."""

import math
import random
import threading
from bisect import bisect_right
from collections import deque

import pytest

from stocktake.core.errors import Unreadable
from stocktake.integrations.file_store import open_root
from stocktake.integrations.s3.client import MOST_AT_ONCE, Pace
from stocktake.integrations.s3.ranges import Page, RangeListing
from tests.support.loopback import serving
from tests.support.s3 import KeyServer, on, point_at

ALPHABETS = ["0123456789abcdef", "01", "ab/.-", "aZ9 +%&<é/", "ảnh画像\U0001f600\uff5e", "ab\x01\t"]
SLOW_DOWN = (503, b"<Error><Code>SlowDown</Code></Error>")


def invented_keys(chance, count, alphabets=ALPHABETS):
    """Short keys under a few stems, so that many are a made-up cut themselves, or begin with another key."""
    keys = set()
    for _ in range(chance.randint(1, 3)):
        stem, alphabet = chance.choice(["", "media/2024/", "a", "IMG_000"]), chance.choice(alphabets)
        keys.update(stem + "".join(chance.choices(alphabet, k=chance.randint(1, 8))) for _ in range(count))
    return sorted(keys)


class InAnyOrder(Pace):
    """Answers arrive in an order that the seed decides."""

    def __init__(self, chance):
        super().__init__()
        self.chance = chance

    def side_by_side(self, send, waiting):
        while waiting:
            waiting.rotate(self.chance.randrange(len(waiting)))
            job = waiting.popleft()
            yield job, send(job)


class InRounds(Pace):
    """Every request takes the same time, which is one round."""

    rounds = 0

    def side_by_side(self, send, waiting):
        while waiting:
            self.rounds += 1
            for job in [waiting.popleft() for _ in range(min(len(waiting), self.at_once))]:
                yield job, send(job)


class Service:
    def __init__(self, keys, page_size, order=str, knows_start_after=True):
        self.keys, self.page_size, self.order = sorted(keys, key=order), page_size, order
        self.knows_start_after = knows_start_after
        self.requests = self.ranges = 0

    def fetch(self, key_range):
        self.requests += 1
        self.ranges += not key_range.token
        after = key_range.token or (self.knows_start_after and key_range.after)
        start = bisect_right(self.keys, self.order(after), key=self.order) if after else 0
        keys = self.keys[start : start + self.page_size]
        return Page(keys, keys, keys[-1] if start + self.page_size < len(self.keys) else None)


def test_each_key_comes_once_for_at_most_half_again_as_many_requests():
    ranges = 0
    for seed in range(300):
        chance = random.Random(seed)
        keys = invented_keys(chance, chance.choice([0, 3, 40, 300]))
        service = Service(keys, chance.choice([1, 2, 7, 20]))
        listing = RangeListing(service.fetch, InAnyOrder(chance))
        assert sorted(listing.entries()) == keys, seed
        assert listing.is_ordered, seed
        assert service.requests <= 1.5 * max(math.ceil(len(keys) / service.page_size), 1), seed
        ranges += service.ranges
    assert ranges > 2000


@pytest.mark.parametrize(
    "oddity",
    [
        {"order": lambda key: key.split("/")},
        {"order": lambda key: (key.lower(), key)},
        {"order": lambda key: key.encode("utf-16-be")},
        {"order": lambda key: key[::-1]},
        {"knows_start_after": False},
    ],
    ids=["folder by folder", "ignoring case", "as UTF-16", "unordered", "ignoring StartAfter"],
)
def test_each_key_comes_once_from_a_store_with_another_order(oddity):
    for seed in range(150):
        chance = random.Random(seed)
        keys = invented_keys(chance, chance.choice([10, 100]))
        service = Service(keys, chance.choice([1, 3, 10]), **oddity)
        assert sorted(RangeListing(service.fetch, InAnyOrder(chance)).entries()) == keys, seed


def test_a_store_that_lists_out_of_order_gets_one_range():
    service = Service([f"{number:04}" for number in range(1000)], 10, order=lambda key: key[::-1])
    assert len(list(RangeListing(service.fetch, Pace()).entries())) == 1000
    assert (service.ranges, service.requests) == (1, 100)


def test_keys_that_stay_come_once_while_others_are_written_and_deleted():
    def list_while_changing(chance):
        keys = invented_keys(chance, 200)
        lasting, passing = keys[::2], keys[1::2]
        service = Service(keys, 5)

        def fetch(key_range):
            service.keys = sorted(lasting + chance.sample(passing, len(passing) * 9 // 10))
            return service.fetch(key_range)

        return lasting, list(RangeListing(fetch, InAnyOrder(chance)).entries())

    for seed in range(30):
        lasting, listed = list_while_changing(random.Random(seed))
        assert len(listed) == len(set(listed)), seed
        assert set(lasting) <= set(listed), seed


@pytest.mark.parametrize("shape", ["{hash:032x}.jpg", "{n}.jpg", "IMG_{n:09}", "media/{year}/{month:02}/{hash:x}"])
def test_a_hundred_pages_take_few_rounds(shape):
    chance, pace = random.Random(1), InRounds()
    keys = [shape.format(n=n, hash=chance.getrandbits(128), year=2015 + n % 9, month=n % 13) for n in range(10_000)]
    assert len(list(RangeListing(Service(keys, 100).fetch, pace).entries())) == len(keys)
    assert pace.rounds <= 33


def test_a_slow_caller_holds_few_answers():
    sent = []
    answers = Pace().side_by_side(sent.append, deque(range(1000)))
    next(answers)
    answers.close()
    assert len(sent) == MOST_AT_ONCE


@on("ceph", "swift")
def test_ranges_join_up_on_a_real_store(bucket):
    def small_pages(params, **_):
        params["MaxKeys"] = 4
        cuts.add(params.get("StartAfter"))

    for seed in range(3):
        keys, cuts = invented_keys(random.Random(seed), 60, [ALPHABETS[0], *ALPHABETS[2:]]), set()
        keys = [key for key in keys if not key.endswith("/")]
        bucket.put(*(f"{seed}/{key}" for key in keys))
        store = open_root(f"s3://{bucket.name}/{seed}", None)
        store.bucket.client.meta.events.register("provide-client-params.s3.ListObjectsV2", small_pages)
        assert sorted(store.files_under("")) == keys
        assert len(cuts) > 2
        assert store.bucket._is_ordered


@pytest.fixture
def keys():
    return [f"{number:03}" for number in range(300)]


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)


def test_a_store_that_refuses_start_after_gets_one_range(monkeypatch, keys):
    server = KeyServer(keys, page_size=10)
    with serving(lambda method, path, *_: (501, b"") if "start-after" in path else server(method, path)) as endpoint:
        point_at(monkeypatch, endpoint)
        assert sorted(open_root("s3://media", None).files_under("")) == keys


def test_second_looks_are_taken_side_by_side(monkeypatch, keys):
    server, together = KeyServer(keys), threading.Barrier(4, timeout=30)

    def answer(*request):
        together.wait()
        return server(*request)

    with serving(answer) as endpoint:
        point_at(monkeypatch, endpoint)
        found = open_root("s3://media", None).inspector(4).existing(["007", "absent", "003", "005"])
        assert [path for path, _ in found] == ["007", "003", "005"]


@pytest.mark.usefixtures("no_waiting")
def test_a_store_that_takes_one_request_at_a_time_is_still_read_in_full(monkeypatch, keys):
    server, busy, throttled = KeyServer(keys, page_size=10), threading.Lock(), []

    def answer(*request):
        if not busy.acquire(blocking=False):
            throttled.append(request)
            return SLOW_DOWN
        threading.Event().wait(0.01)
        busy.release()
        return server(*request)

    with serving(answer) as endpoint:
        point_at(monkeypatch, endpoint)
        store = open_root("s3://media", None)
        assert sorted(store.files_under("")) == keys
        assert [path for path, _ in store.inspector(40).existing(keys[:40])] == keys[:40]
    assert 0 < len(throttled) < len(server.requests)


@pytest.mark.usefixtures("no_waiting")
def test_a_store_that_always_throttles_is_unreadable(monkeypatch, keys):
    with serving(lambda *_: SLOW_DOWN) as endpoint:
        point_at(monkeypatch, endpoint)
        store = open_root("s3://media", None)
        with pytest.raises(Unreadable, match="SlowDown"):
            list(store.files_under(""))
        with pytest.raises(Unreadable, match="503"):
            list(store.inspector(5).existing(keys[:5]))
