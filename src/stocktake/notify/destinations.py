"""Where messages go: to people through Apprise, and to programs as Standard Webhooks."""

import base64
import binascii
import json
import logging
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import standardwebhooks

from stocktake.core.config.settings import Config
from stocktake.core.errors import ConfigError, DeliveryFailed
from stocktake.notify import http
from stocktake.notify.digest import Message, Sender
from stocktake.notify.http import Heartbeat
from stocktake.store.events.outbox import LoggedEvent

if TYPE_CHECKING:
    import apprise

# Apprise's log lines quote URLs and answers, which hold tokens.
logging.getLogger("apprise").propagate = False

_APPRISE_TYPES = {"good": "success", "bad": "warning", "grave": "failure"}


@dataclass(frozen=True)
class Destination:
    """Chat, mail or any other service that Apprise knows."""

    service: "apprise.Apprise" = field(repr=False)
    site: Sender

    @classmethod
    def of(cls, config: Config, name: str) -> "Destination":
        import apprise  # slow to import, and many sites do without it

        if name not in config.notify:
            raise ConfigError(f"This worker's configuration has no [notify.{name}].")
        variable, service = config.notify[name].url_env, apprise.Apprise()
        if not service.add(http.secret(variable, f"notify.{name}.url_env")):
            raise ConfigError(f"{variable}, which notify.{name} uses, does not hold a URL that Apprise knows.")
        if len(service) > 1:
            # A retry for one would repeat the message to the others.
            raise ConfigError(f"{variable} holds several URLs. Give each its own [notify.NAME] section.")
        return cls(service, Sender.of(config))

    def send(self, message: Message) -> None:
        import apprise

        kind = apprise.NotifyType(_APPRISE_TYPES[message.tone])
        if not self.service.notify(
            message.body, message.title, notify_type=kind, body_format=apprise.NotifyFormat.TEXT
        ):
            raise DeliveryFailed("the service could not be reached, or refused the message")

    def send_test(self) -> None:
        body = f"This destination works. Digests of scans will arrive here. Details: {self.site.details()}"
        self.send(Message(self.site.title("test"), body, "good"))


@dataclass(frozen=True)
class Webhook:
    """Gets the type and the reference of each event, signed."""

    url: str = field(repr=False)
    key: bytes = field(repr=False)

    @classmethod
    def of(cls, config: Config, name: str) -> "Webhook":
        if name not in config.webhook:
            raise ConfigError(f"This worker's configuration has no [webhook.{name}].")
        settings = config.webhook[name]
        encoded = http.secret(settings.secret_env, f"webhook.{name}.secret_env").removeprefix("whsec_").rstrip("=")
        try:
            # The library would drop what is not base64, and sign with whatever is left.
            key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        except (binascii.Error, ValueError):
            key = b""
        if not key:
            raise ConfigError(
                f"{settings.secret_env} must hold whsec_ and a base64 key. "
                'Make one with: echo "whsec_$(openssl rand -base64 32)"'
            )
        return cls(http.require_url(settings.url, f"webhook.{name}.url"), key)

    def send_event(self, event: LoggedEvent) -> None:
        # The same for every retry, and unlike that of any other store's event with this number.
        message_id = f"msg_{event.id}_{event.created_at.timestamp() * 1e6:.0f}"
        reference = {"ref_table": event.ref_table, "ref_id": event.ref_id}
        self._send(message_id, event.event_type, event.created_at, reference)

    def send_test(self) -> None:
        self._send(f"msg_test_{uuid.uuid4().hex}", "stocktake.test", datetime.now(UTC), {})

    def _send(self, message_id: str, event_type: str, happened: datetime, reference: dict[str, str]) -> None:
        body = json.dumps({"type": event_type, "timestamp": happened.astimezone(UTC).isoformat(), "data": reference})
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": standardwebhooks.Webhook(self.key).sign(message_id, now, body),
        }
        http.request("POST", self.url, headers, body.encode())


def all_destinations(config: Config) -> dict[str, Destination | Webhook | Heartbeat]:
    """Raises `ConfigError` for the first that is misconfigured, before anything has been sent to any."""
    found: dict[str, Destination | Webhook | Heartbeat] = {}
    found |= {f"notify.{name}": Destination.of(config, name) for name in config.notify}
    found |= {f"webhook.{name}": Webhook.of(config, name) for name in config.webhook}
    if heartbeat := Heartbeat.of(config):
        found["heartbeat"] = heartbeat
    return found
