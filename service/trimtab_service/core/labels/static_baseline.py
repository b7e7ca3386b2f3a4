"""The static baseline of a live model, from its stored labels and their rows."""

import zlib
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.rows import columns_by_name
from trimtab.evaluation.static_baseline import BIAS_LABELS, StaticModel, fit_static, fitted_labels
from trimtab.feed.intake import amount_tags
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.storage import feeds, labels
from trimtab_service.storage.records import Feed, StoredLabel
from trimtab_service.storage.rows import readings
from trimtab_service.storage.stats import StaticFit


class StaticBaseline:
    """The labels that count are numbered in the order of the log: `stored` of them up to `floor`, and then `later`."""

    def __init__(
        self, locked: LockedModel, feed: Feed | None, floor: int, stored: int, later: Sequence[StoredLabel]
    ) -> None:
        self._locked, self._given_feed, self._floor, self._stored, self._later = locked, feed, floor, stored, later

    @cached_property
    def _feed(self) -> Feed:
        feed = self._given_feed or feeds.by_id(self._locked.connection, self._locked.model.feed_id)
        assert feed is not None
        return feed

    @cached_property
    def _tags(self) -> tuple[str, ...]:
        return amount_tags(self._locked.config, tuple(self._feed.stats.tags))

    def answers(self, asked: Sequence[tuple[int, StoredLabel]]) -> list[float | None]:
        """For the rows of each label, when so many labels were known. That number must not fall."""
        counts = [count for count, _ in asked]
        if not any(counts):
            return [None] * len(asked)
        first = max(counts[0] - BIAS_LABELS, 0)
        known = self._labels(slice(first, counts[-1]))
        first = counts[-1] - len(known)
        x, y = self._readings([*known, *(label for _, label in asked)]), _values(known)
        answers: list[float | None] = [None] * bisect_right(counts, first)
        for fitted, together in groupby(counts[len(answers) :], fitted_labels):
            model, own = self._fit(fitted), np.array(list(together)) - first
            inputs, at = model.inputs(x, self._tags), len(known) + len(answers)
            answers += model.predict(inputs[at : at + len(own)], inputs[: len(known)], y, own).tolist()
        return answers

    def _fit(self, numbers: slice) -> StaticModel:
        stats, tags = self._locked.model.stats, zlib.crc32(repr(self._tags).encode())
        if (kept := stats.static_fit) and (kept["labels"], kept["tags"]) == (numbers.stop, tags):
            return StaticModel(**kept["model"])
        if not (chosen := self._labels(numbers)):
            return StaticModel()
        model = fit_static(self._readings(chosen), _values(chosen), self._tags)
        if kept is None or kept["labels"] <= numbers.stop:
            stats.static_fit = StaticFit(labels=numbers.stop, through=chosen[-1].seq, tags=tags, model=vars(model))
        return model

    def _labels(self, numbers: slice) -> list[StoredLabel]:
        """Retention may have dropped the oldest."""
        start, stop = numbers.start - self._stored, numbers.stop - self._stored
        later = self._later[max(start, 0) : max(stop, 0)]
        if start >= 0:
            return [*later]
        connection, model, newer = self._locked.connection, self._locked.model.id, max(-stop, 0)
        return [*labels.last_matched(connection, model, self._floor, newer, -start - newer), *later]

    def _readings(self, chosen: Sequence[StoredLabel]) -> Floats:
        """A line for each label: the mean over its rows."""
        wanted, tags = sorted({row for label in chosen for row in label.rows}), tuple(self._feed.stats.tags)
        x = columns_by_name(readings.of_rows(self._locked.connection, self._feed, wanted), tags, self._tags)
        line = {row: at for at, row in enumerate(wanted)}
        lines = ([line[row] for row in label.rows] for label in chosen)
        return np.array([x[own[0]] if len(own) == 1 else x[own].mean(axis=0) for own in lines])


def _values(chosen: Sequence[StoredLabel]) -> Floats:
    return np.array([label.value for label in chosen], np.float64)
