import pickle
import tomllib
from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stocktake.core.config.files import FilesSettings
from stocktake.core.config.mirror import MirrorSettings
from stocktake.core.config.registry import RegistrySettings
from stocktake.core.config.settings import Config, ScanSettings
from stocktake.core.errors import ConfigError

VALUES = st.recursive(
    st.text(max_size=8) | st.integers() | st.floats() | st.booleans() | st.dates(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


def read(text):
    return Config.read(tomllib.loads(text))


@pytest.mark.parametrize("section", [Config, ScanSettings, RegistrySettings, FilesSettings, MirrorSettings])
@given(value=VALUES)
def test_any_value_of_any_option_is_taken_as_it_is_meant_or_refused_with_a_message(section, value):
    for option in section.option_names():
        with suppress(ConfigError):
            taken = section.read({option: value})
            assert pickle.loads(pickle.dumps(taken)).given.keys() == taken.given.keys()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scan = 1", "scan must be a section."),
        ("scan.connections = 33", "scan.connections: must be at most 32."),
        ("scan.connections = 1.5", "scan.connections: must be a whole number."),
        ("scan.duty = nan", "scan.duty: must be greater than 0."),
        ("cleanup.max_share = true", "cleanup.max_share: must be a number."),
        ("births.table = 'b'", "births.code is required."),
        ("births = { table = 'b', cod = 'c' }", "unknown option births.cod. Did you mean 'code'?"),
        ("store.schema_name = 's'", "unknown option store.schema_name. Did you mean 'schema'?"),
        ("registry.a.births = 'perhaps'", "registry.a.births: must be true or false."),
        ("registry.a.files.column = 1", "registry.a.files.column must be text in quotes."),
        ("registry.a.files = [{ root = 'r' }, { root = '' }]", "registry.a.files[2].root: must not be empty."),
        ("registry.a.counters.column = 'c'", "registry.a.counters must be a list"),
        ("notify.a = { url_env = 'U', min_severity = 'x' }", "notify.a.min_severity must be one of 'info', "),
    ],
)
def test_a_problem_names_its_option(text, message):
    with pytest.raises(ConfigError) as raised:
        read(text)
    assert str(raised.value).startswith(message)


def test_values_in_quotes_read_as_bare_ones():
    quoted = read("scan = { connections = '4', duty = '0.5' }\nregistry.a.births = 'No'")
    assert quoted == read("scan = { connections = 4, duty = 0.5 }\nregistry.a.births = false")
    assert quoted != read("scan = { connections = 4, duty = 0.5 }\nregistry.a.births = true")


def test_a_section_knows_what_was_set_and_is_frozen():
    scan = read("scan.every = '10m'").scan
    assert scan.given == {"every": timedelta(minutes=10)}
    assert scan.replace(connections=1).connections == 1
    assert scan.connections == 2
    with pytest.raises(AttributeError):
        scan.connections = 1
