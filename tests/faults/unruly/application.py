"""An application that names its files in many ways, and keeps a list of those that it can reach."""

import hashlib
import html
import itertools
import json
import time
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote

from tests.faults.model import content_of

_NAMES = ("{}.bin", "report {}.pdf", "ảnh-{}.jpg", "o'neil & co {}.png")
_MOST_NAMED_ELSEWHERE = 8
_HOURS_BETWEEN_FILES = 2
_TEN_YEARS = 10 * 365 * 24 * 3600


class Application:
    def __init__(self, database, volume, backup):
        self._database, self._sql, self._volume, self._backup = database, database.rows, volume, backup
        self._numbers, self._began = itertools.count(1), time.time() - _TEN_YEARS
        self.docs = set()  # the files that the configured column names
        self.named_elsewhere = {}  # path: the table and the id of the row that names it
        self.named_nowhere = set()  # reached by code, by a row's id, or by a tenant with a database of its own
        self.media = {}  # path: id, for the rows of the library, which go once nothing uses them
        self.covers = set()  # the media that a foreign key refers to
        self.leftovers = set()  # files that nothing names
        self.seen = set()  # files that a scan has seen with their row, and that nobody has written since
        self.damaged = set()  # docs whose file has rotted or vanished through no fault of Stocktake's
        self.contested = set()  # files that came to be named while a plan was about to move them
        self.contested_dates = {}  # path: the date that such a file had then
        self.history = defaultdict(list)  # path: what has happened to it, for the report of a failure

    @property
    def reachable(self):
        return self.docs | self.named_elsewhere.keys() | self.named_nowhere | self.media.keys()

    @property
    def media_in_use(self):
        return self.media.keys() & (self.covers | self.named_elsewhere.keys())

    def churn(self, dice):
        self.name_elsewhere(self.new_file(dice), dice)
        dice.choice([self.add_for_code, self.add_for_another_tenant, self.add_invoice])(dice)
        if len(self.named_elsewhere) > _MOST_NAMED_ELSEWHERE:
            self.forget(dice.choice(sorted(self.named_elsewhere)))
        # The file of a deleted row may be just a leftover, or live on in a draft, or be overwritten by another tenant.
        path, fate = self.delete_doc(dice), dice.random()
        if fate < 0.4:
            self.name_elsewhere(path, dice)
        elif fate < 0.6:
            self.add_for_another_tenant(dice, path)

    def was_scanned(self):
        self.seen |= (self.docs - self.damaged) | self.media.keys()
        for events in self.history.values():
            events.append("scan")

    def new_file(self, dice, path=None):
        """Each file is hours newer than the one before, as on a site that has run for years."""
        number = next(self._numbers)
        path = path or f"{number % 3}/{dice.choice(_NAMES).format(number)}"
        self._volume.write(path, content_of(path), modified=self._began + number * _HOURS_BETWEEN_FILES * 3600)
        self.leftovers.add(path)
        self.seen.discard(path)
        self.history[path].append("written")
        return path

    def add_for_code(self, dice):
        self._name_nowhere(self.new_file(dice, f"0/default-avatar-{next(self._numbers)}.png"))

    def add_for_another_tenant(self, dice, path=None):
        """Its files look just like this tenant's, and its rows are in a database that Stocktake does not watch."""
        self._name_nowhere(self.new_file(dice, path))

    def add_invoice(self, dice):
        [(invoice,)] = self._sql("INSERT INTO app.invoices DEFAULT VALUES RETURNING id")
        self._name_nowhere(self.new_file(dice, f"invoices/{invoice}.pdf"))

    def _name_nowhere(self, path):
        self.leftovers.remove(path)
        self.named_nowhere.add(path)

    def add_media(self, dice):
        path = self.new_file(dice)
        [(self.media[path],)] = self._sql("INSERT INTO app.media (path) VALUES (%s) RETURNING id", path)
        self.leftovers.remove(path)
        return path

    def use_media(self, path, dice):
        if dice.random() < 0.5:
            self.name_elsewhere(path, dice, ways=("draft", "page"))
        else:
            self._sql("INSERT INTO app.covers VALUES (%s)", self.media[path])
            self.covers.add(path)

    def delete_doc(self, dice):
        """Another takes its place. One that a scan has seen is chosen, if there is any."""
        self.upload(dice)
        sound = self.docs - self.damaged
        self.forget(path := dice.choice(sorted(sound & self.seen or sound)))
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
        self.history[path].append(f"named in {table}")
        return way

    def forget(self, path):
        """The row goes, and its file is left behind."""
        self.history[path].append("row deleted")
        if path in self.docs:
            self._sql("DELETE FROM app.docs WHERE path = %s", path)
            self.docs.remove(path)
        else:
            table, row = self.named_elsewhere.pop(path)
            self._sql(f"DELETE FROM {table} WHERE id = %s", row)
        if path not in self.media:
            self.leftovers.add(path)

    def damage(self, dice, *, rot):
        """A file that rots keeps its size and its date."""
        path = dice.choice(sorted(self.docs - self.damaged))
        self._volume.rot(path, rotten(path)) if rot else self._volume.remove(path)
        self.damaged.add(path)
        self.history[path].append("damaged")
        self.seen.discard(path)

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
