"""A file's labelled rows as the start of a model that has another log: one on a shared feed, or a challenger."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np
from pydantic import JsonValue, TypeAdapter

from trimtab.base import snapshot
from trimtab.base.arrays import Floats, Ints
from trimtab.base.config import ModelConfig, micros
from trimtab.base.errors import InputError
from trimtab.base.readings import Label
from trimtab.base.rows import Rows, Status, columns_by_name
from trimtab.engine.assembly import resolve
from trimtab.engine.inheritance import learner_in
from trimtab.feed.intake import used_tags
from trimtab.labels.outcomes import MATCHED
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.feeds.config import FeedSettingError
from trimtab_service.core.feeds.locking import lock_feed
from trimtab_service.core.log.journal import Actor, ChangePlan
from trimtab_service.core.log.lanes import Lanes, learning_settings
from trimtab_service.core.log.locking import announce, controlled, save
from trimtab_service.core.log.lookup import find_feed
from trimtab_service.core.log.plan import left_out
from trimtab_service.core.log.writer import NUDGE
from trimtab_service.core.models.challengers import start_challenger
from trimtab_service.core.models.configure import add_model, fitting, unknown_tags
from trimtab_service.core.service import Service
from trimtab_service.core.serving.inheritance import (
    Inheritance,
    LabelledRows,
    Learner,
    bequeath,
    inheritance_of,
    of_lane,
)
from trimtab_service.core.serving.memory import REMEMBERED_ROWS
from trimtab_service.core.transfer.package import Contents, Facts, Header, contents_of, opened, unusable
from trimtab_service.storage import lanes, models
from trimtab_service.storage.database import Connection, DuplicateError, unique_names
from trimtab_service.storage.records import Feed
from trimtab_service.storage.rows import blocks, codec, readings
from trimtab_service.storage.rows.stretch import Stretch

_MOST_LABELS, _MOST_CELLS = 2000, 8_000_000


def join_feed(service: Service, name: str, file: bytes, feed_name: str, actor: Actor) -> ChangePlan:
    """It takes up the feed where the file's rows end, so that no lab result is learned twice."""
    header, config, stored = opened(file)
    arrival = _Arrival(header, config, stored)
    taken = ConflictError(f"There is already a model called {name!r}. Choose another name, or import a challenger.")
    try:
        with service.db.write(long=True) as connection, unique_names():
            if models.by_name(connection, name) is not None:
                raise taken
            feed, _ = lock_feed(connection, find_feed(connection, feed_name).id)
            try:
                config = fitting(resolve(config.model_copy(update={"feed": feed_name})), feed)
            except FeedSettingError as error:
                raise ConflictError(f"The file's model was made for another feed. {error.difference}") from None
            start = arrival.next_row(connection, feed, feed.stats.first_row)
            locked = add_model(connection, name, config, feed, service.now(), start)
            locked.model.stats.forgotten_through = arrival.until
            bequeath(connection, locked.model, arrival.inheritance(config, feed, start, None))
            lanes.save(connection, replace(Lanes.of(connection, locked.model.id).champion, unpublished="import"))
            locked.log.revise(NUDGE)
            effects = [f"{arrival.in_words} It goes on with the feed's later rows.", *unknown_tags(config, feed)]
            plan = ChangePlan(f"Imported {header.origin}, onto the feed {feed_name!r}.", effects, is_new=True)
            locked.journal.enact(actor, "import", plan)
            save([locked])
    except DuplicateError:
        raise taken from None
    announce(service, [locked])
    return plan


def challenge(service: Service, name: str, file: bytes, challenger: str, actor: Actor) -> ChangePlan:
    header, config, stored = opened(file)
    arrival = _Arrival(header, config, stored)
    with controlled(service, name, actor) as locked:
        model, connection = locked.model, locked.connection
        if (config.task, config.target.casefold()) != (locked.config.task, locked.config.target.casefold()):
            raise ConflictError(f"The file is for the {config.task} of {config.target!r}, and this model is not.")
        for key in ("labels.dead_time", "labels.window", "input.interval"):
            if _setting(config, key) != _setting(locked.config, key):
                own, its = (attrgetter(key)(each) or "none" for each in (locked.config, config))
                raise ConflictError(f"A challenger shares the model's `{key}`, which is {own}. The file has {its}.")
        given: dict[str, JsonValue] = dict(learning_settings(config))
        lane, plan = start_challenger(locked, challenger, given, anew=True)
        assert lane is not None
        view = models.by_id(connection, model.id)
        assert view is not None
        newest = blocks.by_row(connection, model.id, model.stats.rows - 1, model.stats.rows - 1)
        start = arrival.next_row(connection, view.feed, model.stats.first_row)
        own = arrival.inheritance(config, view.feed, start, newest[0].offsets if newest else None)
        inheritance, number = inheritance_of(connection, model), model.records
        in_use = {str(each.arrival) for each in Lanes.of(connection, model.id).all}
        kept = {key: each for key, each in inheritance.get("arrivals", {}).items() if key in in_use}
        bequeath(connection, model, inheritance | {"arrivals": kept | {str(number): own}})
        lanes.save(connection, replace(lane, arrival=number, learns_after=arrival.until))
        effects = [f"{arrival.in_words} It then learns the model's later labels. What is served does not change."]
        plan = replace(plan, done=f"Imported {header.origin}, as the challenger {challenger!r}.", effects=effects)
        locked.journal.audit(actor, "add_challenger", plan.message, settings=given)
        return plan


def _setting(config: ModelConfig, key: str) -> int:
    return micros(attrgetter(key)(config))


class _Arrival:
    def __init__(self, header: Header, config: ModelConfig, stored: bytes) -> None:
        try:
            contents = contents_of(stored)
            facts = TypeAdapter(Facts).validate_json(contents["facts"].tobytes()) if "facts" in contents else None
            if facts is not None:
                self._rows, self._labelled, self._labels = _labelled_rows(contents, facts, config)
        except Exception as error:
            raise unusable(header, error) from None
        if facts is None:
            raise InputError("This file is from an earlier release. Import it as a model of its own, and export that.")
        if not self._labels:
            raise InputError("The file holds no labelled rows to start from.")
        is_whole = facts.lane.summary.get("learned") == facts.version.learned and self._rows.offsets is None
        self._state = contents["state"] if config.algorithm == "steady" and is_whole else None
        self.until = None if self._rows.times is None else int(self._rows.times.max())
        self.in_words = f"It starts from the file's {len(self._labels):,} labels."

    def next_row(self, connection: Connection, feed: Feed, first: int) -> int:
        """The feed's first row that is later than the file's, or `first`."""
        row = (
            None if self.until is None or not feed.stats.timestamped else readings.row_at(connection, feed, self.until)
        )
        return first if row is None else max(row + 1, first)

    def inheritance(self, config: ModelConfig, feed: Feed, next_row: int, offsets: Floats | None) -> Inheritance:
        """With its rows numbered to end before `next_row`. `offsets` are those of the log that it goes on with."""
        rows, tags = self._rows, tuple(feed.stats.tags)
        if feed.stats.timestamped not in (None, rows.times is not None):
            raise ConflictError("Either the file's rows or the feed's have no times, and the others do.")
        if offsets is not None:
            offsets = np.nan_to_num(columns_by_name(offsets[None], tags[: len(offsets)], rows.tags)[0])
        rows = replace(rows, first=next_row - len(rows), offsets=offsets)
        examples = LabelledRows(
            rows=vars(rows), labelled=self._labelled, labels=self._labels, learned=len(self._labels)
        )
        if self._state is None or (offsets is not None and offsets.any()):
            return Inheritance(examples=examples, learners=())
        # An equation is to be the very one that was tested.
        state = learner_in(self._state) | {"learned_through": 0}
        learner = Learner(position=0, as_of=0, config=config.model_dump_json(), state=state)
        return Inheritance(examples=examples, learners=(learner,))


def _labelled_rows(contents: Contents, facts: Facts, config: ModelConfig) -> tuple[Rows, Ints, tuple[Label, ...]]:
    """What the served version has learned: the rows and their lags, where the labels lie among them, and the labels."""
    feed_tags = tuple(facts.feed.tags)
    tags = tuple(tag for tag in used_tags(config, feed_tags) if tag in feed_tags)
    pieces = [readings.Piece(**item) for data in contents.get("readings", ()) for item in codec.decode(data.tobytes())]
    starts = [piece.first for piece in pieces]
    parts = []
    for item in (item for data in contents.get("segments", ()) for item in codec.decode(data.tobytes())):
        stretch = Stretch.from_item(item)
        holders = pieces[max(bisect_right(starts, stretch.first) - 1, 0) : bisect_left(starts, stretch.end)]
        parts.append(stretch.rows(readings.table_of(holders, feed_tags, stretch.first, len(stretch))))
    unlearned = {hold.label_seq for hold in facts.holds if hold.released_seq is None}
    labelled = {
        label.rows[len(label.rows) // 2]: label.value
        for label in facts.labels
        if label.outcome == MATCHED and label.value is not None and label.seq <= facts.version.learned_through
        if label.seq not in unlearned and not left_out(label, facts.plan)
    }
    inherited = snapshot.read(codec.unpacked(contents["inheritance"].tobytes())) if "inheritance" in contents else None
    if old := inherited and of_lane(inherited, facts.lane).get("examples"):
        before = Rows(**old["rows"])
        parts.insert(
            0, before := replace(before, first=min(before.first, (parts[0].first if parts else 0) - len(before)))
        )
        labelled = dict(zip((before.first + old["labelled"]).tolist(), old["labels"], strict=True)) | labelled
    return _needed(parts, tags, labelled)


def _needed(
    parts: Sequence[Rows], tags: tuple[str, ...], labelled: dict[int, Label]
) -> tuple[Rows, Ints, tuple[Label, ...]]:
    numbers = np.concatenate([part.numbers for part in parts])
    values = np.vstack([columns_by_name(part.values, part.tags, tags) for part in parts])
    status = np.concatenate([part.status for part in parts])
    times = None if parts[-1].times is None else np.concatenate([part.places for part in parts])
    wanted = np.array([*sorted(labelled)[-_MOST_LABELS:], numbers[-1]])
    ahead = wanted[wanted.searchsorted(numbers).clip(max=len(wanted) - 1)] - numbers
    # Before a tag's first reading there is nothing to stand in for it.
    read = np.logical_or.accumulate(np.isfinite(values)) | np.isnan(values).all(axis=0)
    kept = np.flatnonzero((ahead <= REMEMBERED_ROWS) & read.all(axis=1))[-_MOST_CELLS // len(tags) :]
    kept = kept if times is None else kept[np.unique(times[kept], return_index=True)[1]]
    at = np.flatnonzero(np.isin(numbers[kept], list(labelled)) & (status[kept] == Status.OK))
    offsets = parts[-1].offsets
    has_offsets = offsets is not None and np.nan_to_num(offsets).any()
    rows = Rows(
        0, tags, values[kept], None if times is None else times[kept], status[kept], offsets if has_offsets else None
    )
    return rows, at, tuple(labelled[number] for number in numbers[kept][at].tolist())
