"""A call after each complete scan, whose absence tells an outside monitor that Stocktake has died."""

import logging
from dataclasses import dataclass, field

from stocktake.config.settings import Config
from stocktake.errors import DeliveryFailed
from stocktake.notify.http import request, require_url, secret

log = logging.getLogger(__name__)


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
