import base64
import json
import threading

import pytest

from tests.support.loopback import serving

SECRET = f"whsec_{base64.b64encode(b'a key for the tests only').decode()}"


class Receiver:
    """Records requests. `answers` are used up one by one; after them, it answers 204."""

    secret = SECRET

    def __init__(self):
        self.url, self.requests, self.answers = None, [], []
        self.gate = threading.Event()
        self.gate.set()

    def answer(self, _method, path, headers, body):
        self.requests.append((path, {name.lower(): value for name, value in headers.items()}, body))
        self.gate.wait()
        return self.answers.pop(0) if self.answers else (204, b"")

    @property
    def bodies(self):
        return [json.loads(body) for _, _, body in self.requests]

    @property
    def ids(self):
        return [headers["webhook-id"] for _, headers, _ in self.requests]

    def webhook(self, site, name="app", options=""):
        site.env["HOOK_SECRET"] = SECRET
        return f"webhook.{name} = {{ url = '{self.url}/{name}', secret_env = 'HOOK_SECRET'{options} }}\n"

    def chat(self, site, name="ops", options=""):
        site.env[f"CHAT_{name}"] = f"{self.url.replace('http', 'json')}/{name}/t0ken"
        return f"notify.{name} = {{ url_env = 'CHAT_{name}'{options} }}\n"


@pytest.fixture
def receiver():
    receiver = Receiver()
    with serving(receiver.answer) as receiver.url:
        yield receiver
        receiver.gate.set()
