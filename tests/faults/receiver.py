"""A webhook receiver that remembers what it has accepted."""

import json
from collections import Counter

from tests.faults.tripwire import Step


class Receiver:
    def __init__(self, tripwire):
        self._tripwire = tripwire
        self.accepted = {}

    def answer(self, _method, _path, headers, body):
        complete = len(body) == int(headers["Content-Length"])  # its sender may have been killed
        if not complete or not self._tripwire.passing(Step("worker.job", None, b"webhook delivery")):
            return 503, b""
        message = json.loads(body)
        self.accepted[headers["webhook-id"]] = message["type"], message["data"]["ref_id"]
        return 200, b""

    def events(self):
        """Delivery is at least once, so a repeat with the same id counts as one."""
        return Counter(self.accepted.values())
