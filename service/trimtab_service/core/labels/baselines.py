"""What the baselines said for each label's rows, knowing only the labels that had come before those.

A result counts as it finally stands. A typing error that stayed in the baselines would flatter the model.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby, repeat
from operator import attrgetter

from trimtab.labels.outcomes import MATCHED
from trimtab_service.core.labels.static_baseline import StaticBaseline
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.storage import labels
from trimtab_service.storage.records import Feed, StoredLabel


def count_in_baselines(
    locked: LockedModel, filed: Sequence[StoredLabel], revised_from: int | None, stored_through: int, feed: Feed | None
) -> list[StoredLabel]:
    """Give the labels that are being filed their baselines. Returns the stored labels whose baselines have changed.

    `revised_from` is the first stored label that now counts otherwise, and `stored_through` the last that is stored.
    `feed` is needed where this transaction has changed it.
    """
    model, regression = locked.model, locked.model.regression
    floors = [stored_through, *(label.known_through for label in filed if label.issued)]
    floor, known = min(floors if revised_from is None else [*floors, revised_from - 1]), model.stats.baselines
    later: list[StoredLabel] = []
    if floor < stored_through:
        later = [label for label in labels.in_log(locked.connection, model.id, floor) if label.outcome == MATCHED]
        last = labels.last_sampled(locked.connection, model.id, floor)
        known = known.without([(label.value, label.place) for label in later], regression, last)
    refiled = {label.id for label in filed}
    untouched = [label for label in later if label.id not in refiled]
    counting = sorted((*untouched, *(each for each in filed if each.outcome == MATCHED)), key=attrgetter("seq"))
    seqs, placed = [label.seq for label in counting], [(label.value, label.place) for label in counting]

    affected = [label for label in untouched if revised_from is not None and label.known_through >= revised_from]
    scored = sorted((label for label in (*filed, *affected) if label.issued), key=attrgetter("known_through"))
    static: Iterator[float | None] = repeat(None)
    if regression:
        if revised_from is not None and model.stats.static_fit and revised_from <= model.stats.static_fit["through"]:
            model.stats.static_fit = None
        asked = [(known.count + bisect_right(seqs, label.known_through), label) for label in scored]
        static = iter(StaticBaseline(locked, feed, floor, known.count, counting).answers(asked))
    changed, counted = [], 0
    for known_through, together in groupby(scored, attrgetter("known_through")):
        count = bisect_right(seqs, known_through)
        known, counted = known.counted(placed[counted:count], regression), count
        last_label, usual = known.last, known.usual
        for label in together:
            assert label.issued is not None
            issued = label.issued._replace(last=last_label, usual=usual, static=next(static))
            if issued != label.issued and label.id not in refiled:
                changed.append(label)
            label.issued = issued
    model.stats.baselines = known.counted(placed[counted:], regression)
    return changed
