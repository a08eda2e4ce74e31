"""Standard Webhooks: the event's type and reference, signed."""

import base64
import binascii
import json
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

import standardwebhooks

from stocktake.config.settings import Config
from stocktake.errors import ConfigError
from stocktake.events.outbox import LoggedEvent
from stocktake.notify import http


@dataclass(frozen=True)
class Webhook:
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
