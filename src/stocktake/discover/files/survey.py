"""Runs the steps by which `init` learns how the rows and the files belong together."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from stocktake.core.paths import base_name
from stocktake.db.tables import Table, words
from stocktake.discover import hints
from stocktake.discover.database import Database
from stocktake.discover.files import links
from stocktake.discover.files.extras import Extras
from stocktake.discover.files.learner import Learner, LearntRule
from stocktake.discover.files.leftovers import take_sidecars
from stocktake.discover.files.links import LearntLinks
from stocktake.discover.files.main_file import whole_path_trial
from stocktake.discover.files.place import Place
from stocktake.discover.files.samples import PROSE, Anchor, Sample, anchors_of
from stocktake.discover.files.shapes import extension, names_in, plain_name
from stocktake.discover.files.whole_tables import WholeTables, add_rows_with_rare_values

Progress = Callable[[int, int, str], None]  # steps done, steps in all, and what is being done
Columns = Collection[tuple[int, str]]  # by their table's oid, and their name


@dataclass
class Findings:
    rules: list[LearntRule] = field(default_factory=list)
    links: list[LearntLinks] = field(default_factory=list)
    spread: list[Anchor] = field(default_factory=list)
    cut_short: list[str] = field(default_factory=list)
    passed_over: Collection[int] = ()  # the tables from which nothing was to be learnt


class Survey:
    """Samples the tables and the files. `learn` then works on those samples."""

    def __init__(
        self, database: Database, tables: Sequence[Table], places: Sequence[Place], progress: Progress
    ) -> None:
        self.places, self._progress = places, progress
        self._routes: tuple[str, ...] = ()
        self.samples: dict[int, Sample] = {}
        for place in places:
            place.list_files(lambda count: progress(0, 0, f"Listing files: {count:,}"))
        if not any(place.listing for place in places):
            tables = ()
        for number, table in enumerate(tables):
            progress(number, len(tables), f"Sampling {table.name}")
            self.samples[table.oid] = sample = Sample.take(database, table)
            add_rows_with_rare_values(sample)
        self._anchors = {sample: list(anchors_of(sample)) for sample in self.samples.values()}
        for place in places:
            self._sample_files(place)

    def _sample_files(self, place: Place) -> None:
        values = {value for anchors in self._anchors.values() for anchor in anchors for _, value in anchor.entries}
        place.take_sample(values, lambda done: self._progress(done, len(place.listing), f"Sampling {place.root}"))

    def learn(self, passed_over: Collection[int], taken: Columns, routes: tuple[str, ...]) -> Findings:
        """Nothing is learnt from the tables in `passed_over`, the columns that are `taken`, or links to `routes`."""
        self._routes = routes
        samples = [
            sample
            for oid, sample in self.samples.items()
            if oid not in passed_over and not hints.is_audit_log(sample.table.name)
        ]
        tables = WholeTables(self.places)
        learner = Learner(self.places, tables, self._names_in_the_data(), lambda doing: self._progress(0, 0, doing))
        findings = Findings(learner.rules, [], learner.spread, tables.cut_short, passed_over)
        self._learn_from(samples, taken, learner, findings)
        self._progress(0, 0, "Seeking the rows of the remaining files")
        remaining = [path for place in self.places for path in place.unexplained]
        grown = tables.add_rows_that_name(remaining, samples)
        self._anchors |= {sample: list(anchors_of(sample)) for sample in grown}
        self._learn_from(grown, taken, learner, findings)
        return findings

    def _learn_from(self, samples: Sequence[Sample], taken: Columns, learner: Learner, findings: Findings) -> None:
        anchors = [
            each for sample in samples for each in self._anchors[sample] if (each.table.oid, each.column) not in taken
        ]
        learner.learn_main_files([anchor for anchor in anchors if not self._is_a_link(anchor)])
        self._progress(0, 0, "Looking for links")
        for sample, column in _content_columns(samples, taken, findings):
            findings.links += [
                rule for place in self.places for rule in links.links_to_files(sample, column, place, self._routes)
            ]
        linked = {(rule.sample, rule.column) for rule in findings.links}
        for place in self.places:
            extras = set(place.unexplained)
            Extras(learner, place).settle_all([each for each in anchors if (each.sample, each.column) not in linked])
            for trial in (trial for rule in findings.rules if rule.place == place for trial in rule.main):
                if trial.is_a_folder:
                    extras |= trial.paths & place.paths
                else:
                    extras -= trial.paths
            place.sidecars = place.sidecars or take_sidecars(place, extras)
        learner.learn_folders(is_last=True)
        keys = (Anchor(rule.anchor.sample, rule.anchor.table.key) for rule in findings.rules if rule.main)
        targets = [
            key
            for key in dict.fromkeys(keys)
            if len(key.source) == 1 and key.table.columns[key.column].base_type == "uuid"
        ]
        for sample, column in _content_columns(samples, taken, findings):
            findings.links += links.links_to_rows(sample, column, targets, self._routes)

    def _is_a_link(self, anchor: Anchor) -> bool:
        """A URL deep in JSON is a link in content, unless the row's own file is spelled the same way."""
        if len(anchor.source) < 3 or not any(value.startswith(("/", "http")) for _, value in anchor.entries):
            return False
        columns = (each for each in self._anchors[anchor.sample] if len(each.source) == 1 and each.holds_file_names)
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


def _content_columns(samples: Sequence[Sample], taken: Columns, findings: Findings) -> Iterator[tuple[Sample, str]]:
    """Old revisions and logs keep the files that they mention, but a link there is no fault once its file is gone."""
    ruled = {(rule.anchor.sample, rule.anchor.column) for rule in findings.rules}
    ruled |= {(rule.sample, rule.column) for rule in findings.links} | {
        (each.sample, each.column) for each in findings.spread
    }
    for sample in samples:
        if not hints.is_about_the_past(sample.table.name):
            for name in sample.columns:
                is_free = (sample, name) not in ruled and (sample.table.oid, name) not in taken
                is_content = not (hints.keeps_old_versions(name) or hints.is_label(name))
                if is_free and is_content and not _is_the_url_of_its_own_file(sample, name, findings):
                    yield sample, name


def _is_the_url_of_its_own_file(sample: Sample, name: str, findings: Findings) -> bool:
    """As a link, it would report a lost file a second time."""
    trials = (trial for rule in findings.rules if rule.anchor.sample == sample for trial in rule.main)
    own = [(sample.columns[name][entry.row], paths[0]) for trial in trials for entry, paths in trial.files.items()]
    urls = {text for text, _ in own if text}
    repeating = {text for text, path in own if unquote(text.partition("?")[0]).endswith(f"/{base_name(path)}")}
    return 2 * len(repeating) > len(urls) and not any(map(PROSE.search, urls))
