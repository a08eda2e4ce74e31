"""An application that names its files in many ways, and keeps a list of those that it can reach."""

import hashlib
import html
import itertools
import json
import time
from pathlib import Path
from urllib.parse import quote

from tests.faults.model import content_of

_NAMES = ("{}.bin", "report {}.pdf", "ảnh-{}.jpg", "o'neil & co {}.png")
_FEWEST_DOCS = 20
_HOURS_BETWEEN_FILES = 2
_TEN_YEARS = 10 * 365 * 24 * 3600


class Application:
    def __init__(self, database, volume, backup):
        self._database, self._sql, self._volume, self._backup = database, database.rows, volume, backup
        self._numbers, self._began = itertools.count(1), time.time() - _TEN_YEARS
        self.docs = set()  # the files that the configured column names
        self.named_elsewhere = {}  # path: the table and the id of the row that names it
        self.leftovers = set()  # files that nothing names
        self.damaged = set()  # docs whose file has rotted or vanished through no fault of Stocktake's
        self.contested = set()  # files that came to be named while a plan was about to move them

    @property
    def reachable(self):
        return self.docs | self.named_elsewhere.keys()

    def churn(self, dice):
        for _ in range(dice.randint(1, 3)):
            self.name_elsewhere(self.new_file(dice), dice)
        if len(self.named_elsewhere) > _FEWEST_DOCS:
            self.forget(dice.choice(sorted(self.named_elsewhere)))
        if len(sound := sorted(self.docs - self.damaged)) > _FEWEST_DOCS and dice.random() < 0.7:
            self.forget(dice.choice(sound))
        self.upload(dice)

    def new_file(self, dice):
        """Each file is hours newer than the one before, as on a site that has run for years."""
        number = next(self._numbers)
        path = f"{number % 3}/{dice.choice(_NAMES).format(number)}"
        self._volume.write(path, content_of(path), modified=self._began + number * _HOURS_BETWEEN_FILES * 3600)
        self.leftovers.add(path)
        return path

    def upload(self, dice):
        content = content_of(path := self.new_file(dice))
        (copy := self._backup / path).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(content)
        self._volume.copy_date(path, copy)
        row = path, len(content), hashlib.sha256(content).hexdigest()
        self._sql("INSERT INTO app.docs (path, bytes, sha256) VALUES (%s, %s, %s)", *row)
        self.leftovers.remove(path)
        self.docs.add(path)

    def name_elsewhere(self, path, dice, ways=("draft", "page", "column", "tenant")):
        """Name a file where no rule looks, and return the way that was chosen."""
        way, number = dice.choice(ways), next(self._numbers)
        table, column, value = "app.drafts", "content", json.dumps({"blocks": [{"attachment": path}]})
        if way == "page":
            link = dice.choice([quote, html.escape])(f"https://www.example.org/media/{path}")
            table, column, value = "app.pages", "body", f'<p><img src="{link}?w=200"></p>'
        elif way == "column":
            table, column, value = "app.docs", f"extra_{number % 20}", [path]
            self._sql(f"ALTER TABLE {table} ADD IF NOT EXISTS {column} text[]")
        elif way == "tenant":
            table, column, value = f"app_{number % 10}.photos", "name", Path(path).name
            self._sql(f"""CREATE SCHEMA IF NOT EXISTS app_{number % 10};
                CREATE TABLE IF NOT EXISTS {table} (id serial PRIMARY KEY, name text)""")
        [(row,)] = self._sql(f"INSERT INTO {table} ({column}) VALUES (%s) RETURNING id", value)
        self.leftovers.discard(path)
        self.named_elsewhere[path] = table, row
        return way

    def forget(self, path):
        """The row goes, and its file is left behind."""
        if path in self.docs:
            self._sql("DELETE FROM app.docs WHERE path = %s", path)
            self.docs.remove(path)
        else:
            table, row = self.named_elsewhere.pop(path)
            self._sql(f"DELETE FROM {table} WHERE id = %s", row)
        self.leftovers.add(path)

    def damage(self, dice, *, rot):
        """A file that rots keeps its size and its date."""
        path = dice.choice(sorted(self.docs - self.damaged))
        self._volume.rot(path, rotten(path)) if rot else self._volume.remove(path)
        self.damaged.add(path)

    def dump(self):
        cluster = self._database.cluster
        file = cluster.folder / f"dump-{next(self._numbers)}.sql"
        cluster.run("pg_dump", "--schema=app*", "--file", file, cluster.url(self._database.name))
        return file

    def restore(self, dump):
        cluster = self._database.cluster
        schemas = self._database.column("SELECT nspname FROM pg_namespace WHERE nspname ~ '^app'")
        drop = f"DROP SCHEMA {', '.join(schemas)} CASCADE"
        cluster.run("psql", "-X1", "-v", "ON_ERROR_STOP=1", "-c", drop, "-f", dump, cluster.url(self._database.name))


def rotten(path):
    return content_of(path).swapcase()
