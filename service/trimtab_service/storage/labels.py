"""A model's labels and revisions: its log, but for the rows."""

from collections.abc import Sequence
from operator import attrgetter

from sqlalchemy import Connection, bindparam, func, select

from trimtab.base.readings import Label, LabResult
from trimtab.labels.outcomes import MATCHED, PENDING, SET_ASIDE
from trimtab.labels.scores import Scored
from trimtab_service.storage import sql
from trimtab_service.storage.records import Pair, Revision, StoredLabel
from trimtab_service.storage.schema import holds, labels, revisions

_OF_MODEL = sql.selecting(labels, StoredLabel).where(labels.c.model_id == bindparam("model"))
_IN_LOG = (
    _OF_MODEL.where(labels.c.seq > bindparam("after"), labels.c.seq <= bindparam("until"))
    .order_by(labels.c.seq)
    .limit(bindparam("limit"))
)
_BY_PLACE = _OF_MODEL.where(
    labels.c.outcome == bindparam("outcome"), labels.c.place.between(bindparam("low"), bindparam("high"))
)
_LATER_BY_PLACE = _BY_PLACE.where(labels.c.seq + 0 > bindparam("after"))
_NEWEST_SCORED = (
    select(labels.c.value, labels.c.issued)
    .where(labels.c.model_id == bindparam("model"), labels.c.seq <= bindparam("until"), labels.c.issued.is_not(None))
    .order_by(labels.c.seq.desc())
    .limit(bindparam("limit"))
)
_PAIRS = (
    sql.selecting(labels, Pair)
    .where(labels.c.model_id == bindparam("model"), labels.c.outcome == MATCHED, labels.c.issued.is_not(None))
    .where(labels.c.place.between(bindparam("low"), bindparam("high")))
    .order_by(labels.c.place, labels.c.id)
)
# Adding 0 keeps the planner from the index by seq, which would have it sort every label.
_LAST_SAMPLED = (
    select(labels.c.value, labels.c.place)
    .where(labels.c.model_id == bindparam("model"), labels.c.outcome == MATCHED, labels.c.seq + 0 <= bindparam("until"))
    .order_by(labels.c.place.desc(), labels.c.seq.desc())
    .limit(1)
)
_LAST_MATCHED = (
    _OF_MODEL.where(labels.c.outcome + "" == MATCHED, labels.c.seq <= bindparam("until"))
    .order_by(labels.c.seq.desc())
    .limit(bindparam("limit"))
    .offset(bindparam("skip"))
)
_REVISIONS = (
    sql.selecting(revisions, Revision)
    .where(revisions.c.model_id == bindparam("model"))
    .where(revisions.c.seq > bindparam("after"), revisions.c.seq <= bindparam("until"))
    .order_by(revisions.c.seq)
)


def by_id(connection: Connection, model: int, label_id: int) -> StoredLabel | None:
    return sql.find_one(connection, labels, StoredLabel, model_id=model, id=label_id)


def by_ids(connection: Connection, model: int, ids: Sequence[int]) -> list[StoredLabel]:
    found = sql.find_among(connection, labels, StoredLabel, "id", ids, model_id=model)
    return sorted(found, key=attrgetter("id"))


def related_to(connection: Connection, model: int, lines: Sequence[LabResult]) -> list[StoredLabel]:
    """Those that share an id or a time with one of the lines, or a row with one that has no time."""
    named: dict[str, set[str | int | None]] = {
        "sample_id": {line.sample_id for line in lines},
        "sampled_at": {line.sampled_at for line in lines},
        "row": {line.row for line in lines if line.sampled_at is None},
    }
    found = {
        label.id: label
        for column, given in named.items()
        for label in sql.find_among(connection, labels, StoredLabel, column, list(given - {None}), model_id=model)
    }
    return sorted(found.values(), key=attrgetter("id"))


def lines_beside(connection: Connection, model: int, label_id: int) -> list[StoredLabel]:
    return sql.find(connection, labels, StoredLabel, model_id=model, seq=0, beside=label_id)


def by_seqs(connection: Connection, model: int, seqs: Sequence[int]) -> list[StoredLabel]:
    return sql.find_among(connection, labels, StoredLabel, "seq", seqs, model_id=model)


def in_log(
    connection: Connection, model: int, after: int = 0, until: int = sql.FAR, limit: int = 2**31 - 1
) -> list[StoredLabel]:
    return sql.read(connection, StoredLabel, _IN_LOG, model=model, after=after, until=until, limit=limit)


def by_place(
    connection: Connection, model: int, outcome: str, low: int = -sql.FAR, high: int = sql.FAR, after: int = 0
) -> list[StoredLabel]:
    """`after` leaves out those up to a place in the log."""
    bound = {"model": model, "outcome": outcome, "low": low, "high": high, "after": after}
    return sql.read(connection, StoredLabel, _LATER_BY_PLACE, **bound)


def count_matched(connection: Connection, model: int, after: int = 0, low: int = -sql.FAR, high: int = sql.FAR) -> int:
    """After a place in the log, and with rows that reach into a span of places."""
    which = labels.c.outcome == MATCHED, labels.c.seq > after, labels.c.place >= low, labels.c.first_place <= high
    return connection.execute(select(func.count()).where(labels.c.model_id == model, *which)).scalar_one()


def touching(connection: Connection, model: int, low: int, high: int) -> list[StoredLabel]:
    """Those whose rows reach into a span of places, whatever became of them, in the order of the log."""
    within = _OF_MODEL.where(labels.c.place >= low, labels.c.first_place <= high).order_by(labels.c.seq)
    return sql.read(connection, StoredLabel, within, model=model)


def newest_scored(connection: Connection, model: int, until: int, limit: int) -> list[Scored]:
    found = connection.execute(_NEWEST_SCORED, {"model": model, "until": until, "limit": limit})
    return [Scored(value, *issued) for value, issued in found]


def pairs(connection: Connection, model: int, low: int, high: int) -> list[Pair]:
    """In the order of their places."""
    return sql.read(connection, Pair, _PAIRS, model=model, low=low, high=high)


def last_sampled(connection: Connection, model: int, until: int) -> tuple[Label | None, int] | None:
    """The value and place of the latest sample among the matched labels up to a place in the log."""
    row = connection.execute(_LAST_SAMPLED, {"model": model, "until": until}).first()
    return None if row is None else (row.value, row.place)


def last_matched(connection: Connection, model: int, until: int, skip: int, limit: int) -> list[StoredLabel]:
    """Up to a place in the log, and in its order, without the `skip` newest."""
    return sql.read(connection, StoredLabel, _LAST_MATCHED, model=model, until=until, skip=skip, limit=limit)[::-1]


def page(
    connection: Connection,
    model: int,
    after: int,
    limit: int,
    *,
    newest_first: bool = False,
    span: tuple[int, int] | None = None,
    held_in: int | None = None,
) -> list[StoredLabel]:
    """With `held_in`, all that wait for a decision. Otherwise one for each sample that has had a result."""
    statement = _OF_MODEL.where(labels.c.id > after)
    if span:
        statement = statement.where(labels.c.place.between(*span))
    if held_in is not None:
        waits = holds.c.lane_id == held_in, holds.c.released_seq.is_(None), holds.c.refusal.is_(None)
        held = select(labels.c.id).where(labels.c.model_id == model, labels.c.outcome == MATCHED)
        held = held.where(labels.c.seq.in_(select(holds.c.label_seq).where(*waits)))
        set_aside = select(labels.c.id).where(labels.c.model_id == model, labels.c.outcome.in_(SET_ASIDE))
        statement = statement.where(labels.c.id.in_(held.correlate(None).union(set_aside.correlate(None))))
    else:
        statement = statement.where(labels.c.beside.is_(None), labels.c.outcome != PENDING)
    ordered = statement.order_by(labels.c.id.desc() if newest_first else labels.c.id).limit(limit)
    return sql.read(connection, StoredLabel, ordered, model=model)


def newest(connection: Connection, model: int, limit: int) -> list[StoredLabel]:
    """Whatever has become of them."""
    return sql.read(connection, StoredLabel, _OF_MODEL.order_by(labels.c.id.desc()).limit(limit), model=model)


def save(connection: Connection, changed: Sequence[StoredLabel]) -> None:
    sql.add_records(connection, labels, changed, replace=True)


def remove(connection: Connection, model: int, ids: Sequence[int]) -> None:
    sql.remove_among(connection, labels, "id", ids, model_id=model)


def add_revision(connection: Connection, revision: Revision) -> None:
    sql.add_records(connection, revisions, [revision])


def revisions_in_log(connection: Connection, model: int, after: int, until: int = sql.FAR) -> list[Revision]:
    return sql.read(connection, Revision, _REVISIONS, model=model, after=after, until=until)


def last_revision(connection: Connection, model: int, reason: str) -> int:
    newest = select(func.max(revisions.c.seq)).where(revisions.c.model_id == model, revisions.c.reason == reason)
    return connection.execute(newest).scalar() or 0
