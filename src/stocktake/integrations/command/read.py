"""An index whose points a command prints."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import timedelta
from typing import Any

from stocktake.config.settings import Config
from stocktake.errors import Unreadable
from stocktake.integrations.command.process import Limits, output_lines
from stocktake.integrations.command.settings import CommandSettings
from stocktake.integrations.index import Field, Index, Point, Surroundings, read_settings
from stocktake.integrations.payload import filter_field, parse_path, point_reader, values_at

_LONGEST_SILENCE = timedelta(minutes=1)


class CommandIndex(Index):
    kind = "command"

    def __init__(self, options: Mapping[str, Any], surroundings: Surroundings, option: str) -> None:
        self._settings = settings = read_settings(CommandSettings, options, option)
        self._surroundings = surroundings
        # The arguments are left out, because they may hold a password.
        self.label = f"the output of {settings.command[0]}"
        self.address = json.dumps(settings.command)
        self.filter = filter_field(settings.filter, option)

    def validate(self, field: Field, option: str) -> None:
        if field.source is not None and field.role != "filter":
            parse_path(field.source, option)

    def points(
        self, fields: Sequence[Field], *, ids: Sequence[str] | None = None, any_of: Sequence[Field] = ()
    ) -> Iterator[Point]:
        # The id and the vector are fields of the object like any other.
        read = point_reader([Field("id") if field.source is None else field for field in fields])
        vectors = {
            field.source: parse_path(field.source) for field in fields if field.role == "vector" and field.source
        }
        config, reader = self._surroundings.config, self._surroundings.reader
        timeout, in_all = self._settings.timeout, config.scan.statement_timeout
        limits = Limits(timeout or min(_LONGEST_SILENCE, in_all), timeout or in_all, lambda: reader.is_closed)
        printed = says_something = False
        with closing(output_lines(self._settings.command, config.folder, _environment(config), limits)) as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    point = self._parse(line, number)
                    point_id = next(iter(values_at(point, ("id",))), f"line {number}")
                    found = read(point_id, point, [name for name, path in vectors.items() if values_at(point, path)])
                    printed, says_something = True, says_something or "id" in point or any(found.values)
                    yield found
        if printed and not says_something:  # such as a server's error, which curl prints and calls a success
            raise Unreadable(f"no line of {self.label} has an id or the mirror's key")

    def _parse(self, line: bytes, number: int) -> dict[str, Any]:
        try:
            point = json.loads(line)
        except (ValueError, RecursionError):
            point = None
        if not isinstance(point, dict):
            raise Unreadable(f"line {number:,} of {self.label} is not a JSON object")
        return point


def _environment(config: Config) -> dict[str, str]:
    """This process's variables, without those by which Stocktake reaches its databases and its receivers."""
    mirrors = (mirror for registry in config.registry.values() for mirror in registry.mirror)
    urls = (config.urls.watched, config.urls.store, config.urls.cleanup)
    secret_names = {
        "DATABASE_URL",
        *(url.variable for url in urls),
        *(str(mirror.index_options.get("url_env")) for mirror in mirrors),
        *(receiver.url_env for receiver in (*config.notify.values(), config.heartbeat) if receiver),
        *(webhook.secret_env for webhook in config.webhook.values()),
    }
    secrets = {url.text for url in urls if url.text}
    return {
        name: value
        for name, value in os.environ.items()
        if name not in secret_names and not name.startswith(("STOCKTAKE_", "PG")) and value.strip() not in secrets
    }
