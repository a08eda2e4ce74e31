"""`init` on a million files and 500 tables, and a tenth of it. `python -m benchmarks.init 0.02` scales both."""

import os
import sys

from benchmarks import sites
from benchmarks.measure import STOCKTAKE, report
from stocktake.demo.cluster import private_cluster

# Four kinds of file, which make a million: originals and thumbnails of media, attachments, and avatars.
_TABLES = """
CREATE TABLE users AS SELECT n id, 'user' || n login, CASE WHEN n % 10 = 0 THEN md5('a' || n) || '.png' END avatar
    FROM generate_series(1, {users}) n;
CREATE TABLE media AS SELECT n id, 1 + n % {users} user_id, md5('m' || n) hash, (ARRAY['jpg', 'png'])[1 + n % 2] ext
    FROM generate_series(1, {media}) n;
CREATE TABLE attachments AS SELECT n id, 'report-' || n || '.pdf' filename, 0 size
    FROM generate_series(1, {attachments}) n;
ALTER TABLE users ADD PRIMARY KEY (id); ALTER TABLE attachments ADD PRIMARY KEY (id);
ALTER TABLE media ADD PRIMARY KEY (id), ADD FOREIGN KEY (user_id) REFERENCES users
"""
_OTHER_TABLE = """
CREATE TABLE table_{number} AS
SELECT n id, 1 + n % 50 user_id, md5('{number}' || n)::uuid uuid, 'Item ' || n title, 'state' || n % 3 status,
       now() - n * interval '1 hour' created_at, repeat('Some words about item ' || n || '. ', 4) body,
       jsonb_build_object('rank', n, 'source', 'form') meta
FROM generate_series(1, {rows}) n;
ALTER TABLE table_{number} ADD PRIMARY KEY (id)
"""
_PATHS = """
SELECT concat('media/', left(hash, 2), '/', hash, '.', ext) FROM media
UNION ALL SELECT concat('thumbnails/', id / 1000, '/', lpad(id::text, 7, '0'), '.webp') FROM media
UNION ALL SELECT concat('attachments/', 2020 + id % 6, '/', 1 + id % 11, '/', id, '_', filename) FROM attachments
UNION ALL SELECT 'avatars/' || avatar FROM users WHERE avatar IS NOT NULL
"""


def main(scale=1.0):
    tenth, whole = seconds_for(scale / 10), seconds_for(scale)
    report("init, on ten times the input", f"{whole / tenth:.1f}x the time", "at most 12x", whole <= 12 * tenth)


def seconds_for(scale):
    rows = {
        name: int(count * scale) for name, count in (("users", 100_000), ("media", 400_000), ("attachments", 190_000))
    }
    others = int(497 * scale)
    with private_cluster() as cluster, sites.new_site(cluster) as site:
        site.sql(_TABLES.format(**rows))
        for number in range(others):
            site.sql(
                _OTHER_TABLE.format(
                    number=number, rows=(30, 300, 3000, 30_000)[number % 4 if number % 5 == 0 else number % 3]
                )
            )
        site.sql("ANALYZE")
        files = make_files(site)
        done = site.run(STOCKTAKE, "init", "--files", "up")
        assert done.exit_code == 0, done.stderr
        print(done.stdout)
        figure = f"{done.seconds:.1f} s and {done.megabytes:.0f} MB"
        report(f"init, {files:,} files and {others + 3} tables", figure, "under a minute", done.seconds < 60)
        checked = site.run(STOCKTAKE, "check")
        assert checked.exit_code == 0, f"what init learnt raises an alarm:\n{checked.stdout[:2000]}"
        written = (site.folder / "stocktake.toml").read_text()
        updated = site.run(STOCKTAKE, "init", "--update")
        assert updated.exit_code == 0, updated.stderr
        assert (site.folder / "stocktake.toml").read_text() == written, updated.stdout
        report("init --update, with nothing to add", f"{updated.seconds:.1f} s and {updated.megabytes:.0f} MB")
        return done.seconds


def make_files(site):
    paths = [site.folder / "up" / path for (path,) in site.sql(_PATHS)]
    for folder in {path.parent for path in paths}:
        folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        os.close(os.open(path, os.O_CREAT))
        os.utime(path, (0, 0))
    return len(paths)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
