import pytest

from stocktake.core.errors import ConfigError
from tests.support.site import found

LIKES = "registry.stats.counters = [{{ column = 'n', of = 'likes.user_id' {} }}]"


def test_a_side_table_with_a_column_of_the_counted_name_needs_on(site):
    site.sql("""CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users VALUES (101);
        CREATE TABLE stats (id int PRIMARY KEY, user_id int UNIQUE REFERENCES users, n int);
        INSERT INTO stats VALUES (1, 101, 2);
        CREATE TABLE likes (user_id int); INSERT INTO likes VALUES (101), (101)""")
    site.configure(LIKES.format(""))
    with pytest.raises(ConfigError, match=r"has a user_id beside its key.*`on`"):
        site.check()
    site.configure(LIKES.format(", on = 'user_id'"))
    assert found(site.check()) == {}
