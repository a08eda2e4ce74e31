"""Every configured destination."""

from stocktake.config.settings import Config
from stocktake.notify.heartbeat import Heartbeat
from stocktake.notify.people import Destination
from stocktake.notify.webhook import Webhook


def all_destinations(config: Config) -> dict[str, Destination | Webhook | Heartbeat]:
    """Raises `ConfigError` for the first that is misconfigured, before anything has been sent to any."""
    found: dict[str, Destination | Webhook | Heartbeat] = {}
    found |= {f"notify.{name}": Destination.of(config, name) for name in config.notify}
    found |= {f"webhook.{name}": Webhook.of(config, name) for name in config.webhook}
    if heartbeat := Heartbeat.of(config):
        found["heartbeat"] = heartbeat
    return found
