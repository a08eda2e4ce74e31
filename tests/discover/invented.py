"""Invents a site from a seed: a layout made of the parts that real ones use, with other tables and files around it."""

import hashlib
import json
import random
import shutil
import string
import uuid
from dataclasses import dataclass

SCHEMA = """
CREATE TABLE teams (id int PRIMARY KEY, uuid uuid, slug text);
CREATE TABLE tags (id int PRIMARY KEY, label text);
CREATE TABLE {table} (id bigint PRIMARY KEY, team_id int REFERENCES teams, uuid uuid, hash text, code text,
                      name text, ext text, title text, meta jsonb, location text, kind text, cover text);
CREATE TABLE remarks (id serial PRIMARY KEY, about bigint REFERENCES {table}, body text)"""
WORDS = ["report", "harbour", "menu", "invoice", "team photo", "plan", "größe", "Scan", "draft_v2", "IMG"]
TEAMS = [
    (n, str(uuid.UUID(int=random.Random(n).getrandbits(128))), slug)
    for n, slug in enumerate(["north", "south", "west"], 1)
]


@dataclass
class Row:
    id: int
    team: tuple
    uuid: str
    hash: str
    code: str
    stem: str
    ext: str
    month: str
    noise: str
    kind: str

    @property
    def name(self):
        return f"{self.stem}.{self.ext}"

    def values(self):
        meta = json.dumps({"key": self.hash[::-1][:20], "kind": self.ext})
        return self.id, self.team[0], self.uuid, self.hash, self.code, self.name, self.ext, self.stem.title(), meta


def in_threes(row):
    digits = f"{row.id:09}"
    return "/".join(digits[at : at + 3] for at in range(0, len(digits), 3))


def md5(text):
    return hashlib.md5(text.encode()).hexdigest()


def sha1(value):
    return hashlib.sha1(str(value).encode()).hexdigest()


# Each tells one row's file from all others.
CORES = {
    "name": lambda r: r.name,
    "id": lambda r: f"{r.id}.{r.ext}",
    "padded id": lambda r: f"{r.id:07}.{r.ext}",
    "id and name": lambda r: f"{r.id}_{r.name}",
    "id folder": lambda r: f"{r.id}/{r.name}",
    "grouped id": lambda r: f"{in_threes(r)}/{r.name}",
    "grouped id, fixed name": lambda r: f"{in_threes(r)}/original.{r.ext}",
    "uuid": lambda r: r.uuid,
    "uuid with extension": lambda r: f"{r.uuid}.{r.ext}",
    "uuid without dashes": lambda r: f"{r.uuid.replace('-', '')}.{r.ext}",
    "sharded uuid": lambda r: f"{r.uuid[0]}/{r.uuid[1]}/{r.uuid}",
    "uuid folder": lambda r: f"{r.uuid}/{r.name}",
    "uuid folder, fixed name": lambda r: f"{r.uuid}/content",
    "uuid folder, any name": lambda r: f"{r.uuid}/{r.noise}.{r.ext}",
    "sharded hash": lambda r: f"{r.hash[:2]}/{r.hash[2:4]}/{r.hash}",
    "cut hash": lambda r: f"{r.hash[:2]}/{r.hash[2:]}.{r.ext}",
    "hash sharded by its end": lambda r: f"{r.hash[-2:]}/{r.hash}",
    "cut code": lambda r: f"{r.code[:2]}/{r.code[2:4]}/{r.code[4:]}",
    "name sharded by its digest": lambda r: f"{md5(r.name)[0]}/{md5(r.name)[:2]}/{r.name}",
    "digest of the name": lambda r: f"{md5(r.name)}.{r.ext}",
    "digests of id and name": lambda r: f"{sha1(r.id)[:3]}/{sha1(r.id)}/{sha1(r.name)}.{r.ext}",
    "json field": lambda r: f"{r.hash[::-1][:20]}.{r.ext}",
    "name after noise": lambda r: f"{r.noise}-{r.name}",
}
FOLDERS = {
    "none": lambda r: "",
    "month": lambda r: f"{r.month}/",
    "parent id": lambda r: f"{r.team[0]}/",
    "parent uuid": lambda r: f"{r.team[1]}/",
    "parent slug": lambda r: f"{r.team[2]}/",
    "digest of the parent": lambda r: f"{sha1(r.team[0])[:2]}/{sha1(r.team[0])}/",
    "thousands": lambda r: f"{r.id // 1000}/",
    "noise": lambda r: f"{r.noise[:3]}/",
}
EXTRAS = {
    "none": lambda main, row: [],
    "a tree of thumbnails": lambda main, row: [f"thumbs/{main.rsplit('.', 1)[0]}.webp"],
    "sizes beside the file": lambda main, row: [
        f"{main.rsplit('.', 1)[0]}_{size}.jpg" for size in ("64x64", "300x200")
    ],
    "sidecars": lambda main, row: [f"{main}.meta.json"],
    "previews by id": lambda main, row: [f"previews/{row.id}.png"],
    "a folder for each row": lambda main, row: [f"hls/{row.uuid}/{name}" for name in ("index.m3u8", "720/0001.ts")],
}
# What the column `location` holds.
LOCATIONS = {
    "nothing": lambda main: None,
    "the file": lambda main: f"file:///srv/data/{main}",
    "the row's folder": lambda main: f"store:/{main.rpartition('/')[0]}",
}


class InventedSite:
    def __init__(self, seed):
        self.random = choose = random.Random(seed)
        self.table = choose.choice(["attachments", "documents", "items", "entries"])
        self.top = choose.choice(["", "files/", "store/originals/"])
        self.parts = [choose.choice(list(each)) for each in (FOLDERS, CORES, EXTRAS)]
        self.first_id = choose.choice([1, 1, 95, 4000])
        self.rows = [self.new_row(self.first_id + n) for n in range(choose.choice([3, 4, 6, 20, 130]))]
        self.clutter = choose.sample([".htaccess", "app.lock", "backups/site.sql.gz", "tmp/upload-4417.part"], 2)
        # A damaged site has lost one file before `init`, and has one that is stray.
        self.is_damaged = len(self.rows) > 4 and choose.random() < 0.4
        # Among few rows, one without its folder would show that they need none.
        has_folders = self.parts[1].startswith("uuid folder") and not self.is_damaged
        self.location = "the row's folder" if has_folders and choose.random() < 0.5 else "nothing"
        self.location = "the file" if choose.random() < 0.15 else self.location

    def __str__(self):
        rows = f"{len(self.rows)} {self.table} from {self.first_id}"
        return f"{rows} in {self.top!r}: {self.parts}, location: {self.location}, damaged: {self.is_damaged}"

    def new_row(self, number, *, is_later=False):
        choose = self.random
        return Row(
            id=number,
            team=TEAMS[2] if is_later else choose.choice(TEAMS[:2]),
            uuid=str(uuid.UUID(int=choose.getrandbits(128))),
            hash=choose.randbytes(20).hex(),
            code="".join(choose.choices(string.ascii_letters, k=24)),
            stem=f"{choose.choice(WORDS)}-{choose.randrange(10**5)}",
            ext="gif" if is_later else choose.choice(["jpg", "jpg", "pdf"]),
            month="2027/01" if is_later else "2026/12",
            noise=choose.randbytes(5).hex(),
            kind="contract" if is_later else choose.choice(["photo", "scan"]),
        )

    def main_file(self, row):
        return self.top + FOLDERS[self.parts[0]](row) + CORES[self.parts[1]](row)

    def files(self, row):
        return [self.main_file(row), *EXTRAS[self.parts[2]](self.main_file(row), row)]

    def insert(self, site, rows):
        with site.connect() as connection:
            statement = f"INSERT INTO {self.table} VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)"
            values = [(*row.values(), LOCATIONS[self.location](self.main_file(row)), row.kind) for row in rows]
            connection.cursor().executemany(statement, values)
            remarks = [(row.id, body) for row in rows for body in ("Seen", "Approved")]
            connection.cursor().executemany("INSERT INTO remarks (about, body) VALUES (%s, %s)", remarks)
        site.files(*(f"up/{path}" for row in rows for path in self.files(row)))

    def build(self, site):
        site.sql(SCHEMA.format(table=self.table))
        site.sql("INSERT INTO tags SELECT n, 'tag ' || n FROM generate_series(1, 9) n")
        for team in TEAMS:
            site.sql("INSERT INTO teams VALUES (%s, %s, %s)", team)
        self.insert(site, self.rows)
        site.files(*(f"up/{path}" for path in self.clutter))

    def rename(self, site):
        """The files stay where they are. A team is renamed only where its name is not needed to tell them apart."""
        site.sql(f"UPDATE {self.table} SET title = 'Renamed ' || id")
        if "uuid" in self.parts[1] or "hash" in self.parts[1]:
            site.sql("UPDATE teams SET slug = 'new-' || slug")

    def add_covers(self, site):
        """A column comes into use. Returns the first row's cover."""
        covers = [f"covers/{row.noise}.png" for row in self.rows[:3]]
        for row, cover in zip(self.rows, covers, strict=False):
            site.sql(f"UPDATE {self.table} SET cover = %s WHERE id = %s", [cover, row.id])
            site.files(f"up/{cover}", *([f"up/{cover}.meta.json"] if self.parts[2] == "sidecars" else []))
        return covers[0]

    def damage(self, site, row, number):
        """Removes one row's file and adds a stray one. Returns the two units."""
        lost = site.folder / "up" / self.main_file(row)
        if self.location == "the row's folder":
            shutil.rmtree(lost.parent)
        else:
            lost.unlink()
        stray = self.main_file(self.new_row(number))
        site.files(f"up/{stray}")
        return str(row.id), stray
