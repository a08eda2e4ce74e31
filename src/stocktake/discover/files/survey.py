"""Runs the steps by which `init` learns how the rows and the files belong together."""

from collections.abc import Collection, Iterator, Sequence
from urllib.parse import unquote

from stocktake.core.paths import base_name
from stocktake.db.tables import Table, words
from stocktake.discover import hints
from stocktake.discover.database import Database
from stocktake.discover.files import links
from stocktake.discover.files.extras import Extras
from stocktake.discover.files.learner import Learner
from stocktake.discover.files.leftovers import take_sidecars
from stocktake.discover.files.links import LearntLinks
from stocktake.discover.files.place import Place, Progress
from stocktake.discover.files.samples import PROSE, Anchor, Sample, anchors_of
from stocktake.discover.files.shapes import extension, names_in, plain_name
from stocktake.discover.files.trials import whole_path_trial
from stocktake.discover.files.whole_tables import WholeTables

Columns = Collection[tuple[int, str]]  # by their table's oid, and their name


class Survey:
    """Samples the tables and the files. `learn` then works on those samples, and leaves what it finds here."""

    def __init__(
        self, database: Database, tables: Sequence[Table], places: Sequence[Place], progress: Progress
    ) -> None:
        self.database, self.places, self._progress = database, places, progress
        self.samples: dict[int, Sample] = {}
        for place in places:
            place.list_files(progress)
        if not any(place.listing for place in places):
            tables = ()
        for number, table in enumerate(tables):
            progress(number, len(tables), f"Sampling {table.name}")
            self.samples[table.oid] = Sample.take(database, table)
        self.anchors = {sample: list(anchors_of(sample)) for sample in self.samples.values()}
        values = {value for anchors in self.anchors.values() for anchor in anchors for _, value in anchor.entries}
        for place in places:
            place.take_sample(values, progress)
        self.learner = Learner(places, WholeTables(places), self._names_in_the_data(), progress)
        self.links: list[LearntLinks] = []

    def learn(self, passed_over: Collection[int], taken: Columns, routes: tuple[str, ...]) -> None:
        """Drops the samples of `passed_over`. Nothing is learnt from columns that are `taken`, or links to `routes`."""
        self.samples = {oid: sample for oid, sample in self.samples.items() if oid not in passed_over}
        samples = [sample for sample in self.samples.values() if not hints.is_audit_log(sample.table.name)]
        self._learn_from(samples, taken, routes)
        self._progress(0, 0, "Seeking the rows of the remaining files")
        remaining = [path for place in self.places for path in place.unexplained]
        grown = self.learner.tables.add_rows_that_name(remaining, samples)
        self.anchors |= {sample: list(anchors_of(sample)) for sample in grown}
        self._learn_from(grown, taken, routes)

    def _learn_from(self, samples: Sequence[Sample], taken: Columns, routes: tuple[str, ...]) -> None:
        learner = self.learner
        anchors = [
            each for sample in samples for each in self.anchors[sample] if (each.table.oid, each.column) not in taken
        ]
        learner.learn_main_files([anchor for anchor in anchors if not self._is_a_link(anchor)])
        self._progress(0, 0, "Looking for links")
        for sample, column in self._content_columns(samples, taken):
            for place in self.places:
                self.links += links.links_to_files(sample, column, place, routes)
        linked = {(rule.sample, rule.column) for rule in self.links}
        for place in self.places:
            extras = set(place.unexplained)
            Extras(learner, place).settle_all([each for each in anchors if (each.sample, each.column) not in linked])
            for trial in (trial for rule in learner.rules if rule.place == place for trial in rule.main):
                if trial.is_a_folder:
                    extras |= trial.paths & place.paths
                else:
                    extras -= trial.paths
            place.sidecars = place.sidecars or take_sidecars(place, extras)
        learner.learn_folders(is_last=True)
        with_files = list(dict.fromkeys(rule.anchor.table for rule in learner.rules if rule.main))
        for sample, column in self._content_columns(samples, taken):
            self.links += links.links_to_rows(sample, column, with_files, routes)

    def _is_a_link(self, anchor: Anchor) -> bool:
        """A URL deep in JSON is a link in content, unless the row's own file is spelled the same way."""
        if not anchor.is_deep or not any(value.startswith(("/", "http")) for _, value in anchor.entries):
            return False
        columns = (each for each in self.anchors[anchor.sample] if len(each.source) == 1 and each.holds_file_names)
        own = {trial.prefixes for each in columns for place in self.places if (trial := whole_path_trial(each, place))}
        return not any(value.startswith(prefixes) for prefixes in own for _, value in anchor.entries)

    def _names_in_the_data(self) -> set[str]:
        """The words that rows hold, such as the name of today's only tenant, less those of the application's author.

        An application has to find its files again, so the name of a folder that can vary stands in its database.
        """
        in_rows: set[str] = set()
        in_the_schema: set[str] = set()
        for sample in self.samples.values():
            in_the_schema.update(map(plain_name, words(" ".join((sample.table.name, *sample.columns))).split()))
            for values in sample.columns.values():
                for value in set(values):
                    if not extension(value):
                        in_rows.update(names_in(value))
        return {name for name in in_rows - in_the_schema if not hints.is_about_storing_files(name)}

    def _content_columns(self, samples: Sequence[Sample], taken: Columns) -> Iterator[tuple[Sample, str]]:
        """Old revisions and logs keep the files that they mention, but a link there is no fault."""
        anchors = *(rule.anchor for rule in self.learner.rules), *self.learner.spread
        ruled = {*taken, *((each.table.oid, each.column) for each in anchors)}
        ruled.update((each.sample.table.oid, each.column) for each in self.links)
        for sample in samples:
            for name in sample.columns:
                is_past = hints.is_about_the_past(sample.table.name) or hints.keeps_old_versions(name)
                is_content = not (is_past or hints.is_label(name) or (sample.table.oid, name) in ruled)
                if is_content and not self._is_the_url_of_its_own_file(sample, name):
                    yield sample, name

    def _is_the_url_of_its_own_file(self, sample: Sample, name: str) -> bool:
        """As a link, it would report a lost file a second time, and one that was replaced as broken."""
        trials = (trial for rule in self.learner.rules if rule.anchor.sample == sample for trial in rule.main)
        own = [(sample.columns[name][entry.row], paths[0]) for trial in trials for entry, paths in trial.files.items()]
        urls = {text for text, _ in own if text}
        repeating = {text for text, path in own if unquote(text.partition("?")[0]).endswith(f"/{base_name(path)}")}
        return 2 * len(repeating) >= len(urls) > 0 and not any(map(PROSE.search, urls))
