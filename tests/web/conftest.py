import html
import re
import threading
from contextlib import ExitStack

import httpx
import pytest

from stocktake.cleanup.propose import propose
from stocktake.web import server as web_server
from stocktake.web.database import open_bounded_store
from stocktake.web.gate import Exposure
from stocktake.web.server import create_app
from stocktake.web.tokens import create_token
from tests.support.pages import words_of

STRAYS_CONFIG = "registry.docs.files = { root = 'up', column = 'path', grace = '0' }"


class Client(httpx.Client):
    """Talks to a site's server, as a program or as a signed-in browser."""

    site = None
    proof = ""

    def token(self, name="Vận hành", role="approver"):
        with self.site.store() as store, store.transaction() as transaction:
            return create_token(transaction, name, role)

    def use_token(self, name="Vận hành", role="approver"):
        self.headers["Authorization"] = f"Bearer {self.token(name, role)}"

    def sign_in(self, name="Vận hành", role="approver"):
        page = self.post("/login", data={"token": self.token(name, role)}, follow_redirects=True)
        self.proof = re.search(r'name="proof" value="(\w+)"', page.text)[1]

    def submit(self, address, **fields):
        return self.post(address, data={"proof": self.proof, **fields})

    def read(self, address, **parameters):
        """A page's words, without their markup."""
        response = self.get(address, params=parameters or None)
        assert response.status_code == 200, response.text
        return words_of(response)

    def form(self, page, action):
        """Open a page now, and return a function that sends one of its forms later."""
        found = re.search(rf'<form[^>]* action="([^"]*/{action})".*?</form>', self.get(page).text, re.S)
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', found[0]))
        return lambda **typed: self.post(html.unescape(found[1]), data=hidden | typed)

    def json(self, address, **parameters):
        return self.get(address, params=parameters or None).raise_for_status().json()


@pytest.fixture
def serve():
    """Serves a site on loopback in a thread, which is quicker than the command, and returns a client."""

    def start(site, **exposure):
        store = stack.enter_context(open_bounded_store(site.config()))
        listener, ready = stack.enter_context(web_server.listen("127.0.0.1", 0)), threading.Event()
        server = web_server.Server(create_app(store, Exposure(**exposure)), ready.set)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        assert ready.wait(60)
        client = stack.enter_context(Client(base_url=web_server.url_of(listener), timeout=60))
        client.site = site
        return client

    with ExitStack() as stack:
        yield start


@pytest.fixture
def strays(site):
    """Makes a scanned site with one good file and these stray ones."""

    def make(*names):
        site.docs(["kept.pdf"], ["kept.pdf", *names], STRAYS_CONFIG)
        site.scan()
        return site

    return make


@pytest.fixture
def planned(strays):
    """A site whose plan 1 would quarantine one stray file."""
    site = strays("stray.pdf")
    with site.store() as store:
        propose(store, "stray_file:docs", "quarantine", "Kỹ thuật", match=["*.pdf"])
    return site
