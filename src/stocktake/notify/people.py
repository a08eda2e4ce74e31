"""Chat, mail and the rest, through Apprise."""

import logging
from dataclasses import dataclass, field

import apprise

from stocktake.config.settings import Config
from stocktake.errors import ConfigError, DeliveryFailed
from stocktake.notify import http
from stocktake.notify.digest import Message, Sender

# Its log lines quote URLs and answers, which hold tokens.
logging.getLogger("apprise").propagate = False

_TYPES = {"good": apprise.NotifyType.SUCCESS, "bad": apprise.NotifyType.WARNING, "grave": apprise.NotifyType.FAILURE}


@dataclass(frozen=True)
class Destination:
    service: apprise.Apprise = field(repr=False)
    site: Sender

    @classmethod
    def of(cls, config: Config, name: str) -> "Destination":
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
        result = self.service.notify(
            message.body, message.title, notify_type=_TYPES[message.tone], body_format=apprise.NotifyFormat.TEXT
        )
        if not result:
            raise DeliveryFailed("the service could not be reached, or refused the message")

    def send_test(self) -> None:
        body = f"This destination works. Digests of scans will arrive here. Details: {self.site.details()}"
        self.send(Message(self.site.title("test"), body, "good"))
