"""HTTP for webhooks, and the heartbeat that tells a monitor that Stocktake is alive. No message repeats a URL."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from ssl import SSLContext

from stocktake.core.config.settings import Config
from stocktake.core.errors import ConfigError, DeliveryFailed

TIMEOUT_SECONDS = 15
log = logging.getLogger(__name__)


class Gone(DeliveryFailed):
    """The receiver says that trying again would be of no use."""


def secret(variable: str, option: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    raise ConfigError(f"{option} names the environment variable {variable}, which is not set.")


def require_url(url: str, what: str) -> str:
    import httpx

    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, UnicodeError):
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise ConfigError(f"{what} is not an http:// or https:// URL.")
    return url


@cache
def trusted_authorities() -> SSLContext:
    """Loading them takes longer than a delivery does."""
    import httpx

    return httpx.create_ssl_context()


def request(method: str, url: str, headers: Mapping[str, str] | None = None, body: bytes | None = None) -> None:
    """Only 2xx succeeds. A redirect is not followed, and the answer's body is not read."""
    import httpx

    try:
        with httpx.stream(
            method, url, headers=headers, content=body, timeout=TIMEOUT_SECONDS, verify=trusted_authorities()
        ) as response:
            if response.status_code == httpx.codes.GONE:
                raise Gone("the receiver answered 410, so it is gone for good")
            if not response.is_success:
                hint = ", and redirects are not followed" if 300 <= response.status_code < 400 else ""
                wait = _seconds(response.headers.get("Retry-After", ""))
                raise DeliveryFailed(f"the receiver answered {response.status_code}{hint}", wait)
    except httpx.ConnectError as error:
        raise DeliveryFailed(f"cannot connect to the receiver: {error}") from None
    except (httpx.HTTPError, UnicodeError) as error:
        raise DeliveryFailed(f"the receiver gave no proper answer ({type(error).__name__})") from None


def _seconds(retry_after: str) -> float:
    if retry_after.isascii() and retry_after.isdigit():
        return float(retry_after)
    try:
        moment = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return 0
    return max((moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds(), 0)


@dataclass(frozen=True)
class Heartbeat:
    url: str = field(repr=False)

    @classmethod
    def of(cls, config: Config) -> "Heartbeat | None":
        if config.heartbeat is None:
            return None
        variable = config.heartbeat.url_env
        return cls(require_url(secret(variable, "heartbeat.url_env"), f"The value of {variable}"))

    def send_test(self) -> None:
        request("GET", self.url)

    def try_to_send(self) -> None:
        """It is not retried, because a late heartbeat would be a false one."""
        try:
            request("GET", self.url)
        except DeliveryFailed as error:
            log.warning("The scan is recorded, but the heartbeat failed: %s.", error)
