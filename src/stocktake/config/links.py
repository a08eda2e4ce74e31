"""A registry's `links`."""

import re
from typing import Annotated

from stocktake.config.relations import split_column
from stocktake.config.section import Before, Section
from stocktake.config.values import Name, Names, listed


def _bare_hosts(hosts: tuple[str, ...]) -> tuple[str, ...]:
    if any(re.search(r"[\s/?#@*]", host) for host in hosts):
        raise ValueError('takes exact host names, such as "www.example.org", without a scheme or a path')
    return tuple(host.lower() for host in hosts)


Hosts = Annotated[Names, _bare_hosts]


def _is_a_path(prefix: str) -> str:
    if "//" in prefix:
        raise ValueError('takes the path alone, such as "/media/"; the host belongs in `hosts`')
    if re.search(r"[\s?#\"'<>]", prefix):
        raise ValueError('must be the start of a URL\'s path, such as "/media/"')
    return prefix


class LinkSettings(Section):
    column: Name
    prefix: Annotated[Name, _is_a_path]
    root: Name | None = None  # what follows the prefix is a file in this folder or bucket
    to: Name | None = None  # what follows the prefix is a value of this `table.column`
    hosts: Hosts = ()

    def validate(self) -> None:
        if (self.root is None) == (self.to is None):
            raise ValueError("a link rule takes either `root` or `to`")
        if self.to:
            split_column(self.to)


Links = Annotated[tuple[LinkSettings, ...], Before(listed)]
