"""Which host names the server answers to, and which requests count as coming from this machine."""

import ipaddress
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import Request

from stocktake.errors import ConfigError

_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+?)\.?)(?::\d{1,5})?")
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-", "x-real-ip", "x-original-", "cf-connecting-ip")


@dataclass(frozen=True)
class Exposure:
    on_loopback: bool = True
    names: frozenset[str] = frozenset()

    @property
    def is_private(self) -> bool:
        """Giving the server a name says that others reach it, if only through a proxy."""
        return self.on_loopback and not self.names

    def answers_to(self, host_header: str) -> bool:
        """An unknown name may be one that a hostile page has pointed at this address. An address cannot be."""
        name = host_name(host_header)
        if name is None:
            return False
        if name == "localhost" or name in self.names:
            return True
        try:
            return ipaddress.ip_address(name).is_loopback or not self.on_loopback
        except ValueError:
            return False

    def reads_freely(self, request: Request) -> bool:
        # Left to its defaults, nginx rewrites Host and adds no header, but speaks HTTP/1.0, which no browser does.
        proxied = request.scope["http_version"] == "1.0" or any(
            name.startswith(_PROXY_HEADERS) for name in request.headers
        )
        return self.is_private and not proxied

    def is_cross_site(self, request: Request) -> bool:
        """Whether a browser says that another site, or another port of this one, made the request."""
        if site := request.headers.get("sec-fetch-site"):
            return site not in ("same-origin", "none")
        if (origin := request.headers.get("origin")) is None:
            return False
        try:
            source = urlsplit(origin.lower()).netloc
        except ValueError:
            return True
        return source != request.headers["host"].lower() and source not in self.names


def host_name(host: str) -> str | None:
    """The name or address in a Host header."""
    found = _HOST.fullmatch(host.lower())
    return found and (found["address"] or found["name"])


def parse_names(hosts: Iterable[str]) -> frozenset[str]:
    names = set()
    for host in hosts:
        if (name := host_name(host)) is None:
            raise ConfigError("--allow-host takes one host name, such as stocktake.example.org: no URL, no wildcard.")
        names.add(name)
    return frozenset(names)
