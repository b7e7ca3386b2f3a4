"""The bodies of the POST routes and of WebSocket messages: from bytes to the use cases, and back to bytes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from operator import itemgetter
from typing import NamedTuple, TypeVar

import orjson
from tenacity import RetryError, Retrying, retry_if_exception_type, stop_after_attempt

from trimtab.base.errors import InputError, SnapshotError, Warnings
from trimtab.base.readings import Readings, Table
from trimtab.base.tag_names import as_stored
from trimtab.feed.allowance import TooCostlyError, check_request
from trimtab_service.core.errors import NotFoundError, OutdatedError, UnavailableError
from trimtab_service.core.feeds.accept import Accepted, Answer, BatchAheadError, NewBatch, accept_batch, as_accepted
from trimtab_service.core.feeds.lab import FeedLabelsReply, accept_lab_file
from trimtab_service.core.feeds.locking import Sender, note_sender
from trimtab_service.core.feeds.memory import recall
from trimtab_service.core.feeds.setup import Address, FeedSetup, last_setup, load_own_model, read_setup
from trimtab_service.core.history.parts import is_large
from trimtab_service.core.history.queueing import History, HistoryReply, queue_batch, queue_history
from trimtab_service.core.history.taking import take_batches
from trimtab_service.core.labels.accept import LabelsReply, accept_labels
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.service import Service
from trimtab_service.export.prediction import as_issued
from trimtab_service.ingest.batches import Upload, read_batch, read_targets
from trimtab_service.ingest.labels import LabelUpload, read_every_label, read_labels
from trimtab_service.ingest.memory import LayoutMemory, Proofs
from trimtab_service.ingest.names import identifier
from trimtab_service.storage.records import Model
from trimtab_service.times import iso_time
from trimtab_service.worker.bodies import Body, decode, size_of
from trimtab_service.worker.history_files import Reading, read_history

_Reply = TypeVar("_Reply")
_ATTEMPTS = 5
_KEEPS_CHANGING = "The feed or its models keep changing. Nothing was stored; send this again shortly."
_ROWS_A_PIECE = 5000
_UNNAMED = Sender()


def post_batch(
    service: Service, address: Address, body: Body, batch_id: str | None = None, sender: Sender = _UNNAMED
) -> Accepted:
    def post(setup: FeedSetup) -> Accepted:
        warnings, recalled = Warnings(), recall(service, setup.feed)
        upload = decode(body, read_batch, setup.decoding, warnings, setup.feed.stats.tags, recalled.memory)
        new = NewBatch(
            batch_id=upload.batch_id or identifier(batch_id, "batch_id"),
            readings=upload.readings,
            warnings=warnings,
            long=_is_long(body),
            sender=sender,
            labelled=_with_targets(body, upload, setup, recalled.memory, warnings) if setup.shared else {},
            category_names=upload.category_names,
            recalled=recalled,
        )
        return _accept(service, setup, new)

    if not _is_long(body) and (known := last_setup(service, address)):
        # Any refusal may come of what is out of date, so the way below has the last word.
        with suppress(InputError, NotFoundError, OutdatedError, SnapshotError):
            return post(known)
    return _with_fresh_setup(service, address, post)


def _accept(service: Service, setup: FeedSetup, new: NewBatch) -> Accepted:
    if is_large(new.readings, new.labelled, len(setup.models)):
        batch_id = queue_batch(service, setup, new)
        take_batches(service, setup.feed.id)
        return as_accepted(service, setup, batch_id)
    while True:
        try:
            return accept_batch(service, setup, new)
        except BatchAheadError:
            take_batches(service, setup.feed.id)


class HistoryOptions(NamedTuple):
    lab_bytes: int = 0
    label_delay: int = 0
    label_batch: int = 1
    from_lab: bool = True


def post_history(
    service: Service, name: str, body: Body, given: HistoryOptions, sender: Sender = _UNNAMED
) -> HistoryReply:
    def post() -> HistoryReply:
        model, _, feed = look_up(service, name)
        setup = read_setup(service, Address("model", name) if feed.name is None else Address("feed", feed.name))
        warnings, recalled, cut = Warnings(), recall(service, setup.feed), max(size_of(body) - given.lab_bytes, 0)
        reading = Reading(cut, model.settings, setup.decoding, setup.feed.stats.tags, given.from_lab)
        upload, results = decode(body, read_history, reading, warnings, recalled.memory)
        new = NewBatch(
            batch_id=None,
            readings=upload.readings,
            warnings=warnings,
            long=True,
            sender=sender,
            labelled=_with_targets(body, upload, setup, recalled.memory, warnings, cut) if setup.shared else {},
            category_names=upload.category_names,
            recalled=recalled,
        )
        return queue_history(
            service, setup, new, History(model.settings, results, given.label_delay, given.label_batch)
        )

    return _afresh(post)


def post_labels(
    service: Service, name: str, body: Body, sender: Sender = _UNNAMED, dry_run: bool = False
) -> LabelsReply:
    model, upload, warnings = _afresh(lambda: _read_own_labels(service, name, body, dry_run))
    reply = accept_labels(service, model, upload, warnings, _is_long(body), sender.who, dry_run, sender.bookmark)
    if (sender.source or sender.loading) and not dry_run:
        note_sender(service, model.feed_id, sender)
    return reply


def _read_own_labels(service: Service, name: str, body: Body, dry_run: bool) -> tuple[Model, LabelUpload, Warnings]:
    view, warnings = look_up(service, name), Warnings()
    config, recalled = view.model.settings, recall(service, view.feed)
    known = () if config.labels.analysis else list(filter(None, [view.model.stats.lab_source.analysis]))
    upload = decode(body, read_labels, config, warnings, known_analyses=known, memory=recalled.memory)
    if not dry_run:
        recalled.keep(service)
    return view.model, upload, warnings


def post_lab_file(service: Service, feed: str, body: Body, sender: Sender = _UNNAMED) -> FeedLabelsReply:
    def post(setup: FeedSetup) -> FeedLabelsReply:
        warnings, recalled = Warnings(), recall(service, setup.feed)
        results = decode(body, read_every_label, setup.decoding, warnings, recalled.memory)
        if (
            not results
            and (not isinstance(body, bytes) or body.lstrip().startswith(b"{"))
            and decode(body, read_labels, setup.decoding, Warnings(), strict=True).batch_id
        ):
            raise InputError("`values` name no analysis. Post them to the /labels of the model that they are for.")
        recalled.keep(service)
        return accept_lab_file(service, setup, results, warnings, sender, _is_long(body))

    return _with_fresh_setup(service, Address("feed", feed), post)


def post_layout(service: Service, address: Address, body: bytes, labels: bool) -> dict[str, Proofs]:
    """Remember what a file proves of how its source writes, and take none of its data."""

    def post() -> Proofs:
        if address.kind == "feed":
            setup = read_setup(service, address)
        else:
            view = look_up(service, address.name)
            setup = FeedSetup(view.feed, [view.model])
        recalled = recall(service, setup.feed)
        memory = LayoutMemory(recalled.memory.proofs)
        if labels:
            read_every_label(body, setup.decoding, Warnings(), memory)
        else:
            read_batch(body, setup.decoding, Warnings(), setup.feed.stats.tags, memory)
        recalled.memory.proofs = memory.proofs
        recalled.keep(service)
        return memory.proofs

    return {"layout": _afresh(post)}


def _with_fresh_setup(service: Service, address: Address, post: Callable[[FeedSetup], _Reply]) -> _Reply:
    def attempt() -> _Reply:
        setup = read_setup(service, address)
        if not setup.shared:
            load_own_model(service, setup)
        return post(setup)

    return _afresh(attempt)


def _afresh(attempt: Callable[[], _Reply]) -> _Reply:
    # A version may also be published between loading and locking, and be the one that is damaged.
    outdated = retry_if_exception_type((OutdatedError, SnapshotError))
    try:
        return Retrying(retry=outdated, stop=stop_after_attempt(_ATTEMPTS))(attempt)
    except RetryError:
        raise UnavailableError(_KEEPS_CHANGING) from None


def _is_long(body: Body) -> bool:
    """Whether storing it may take many seconds. A small body that is not plain JSON may be packed."""
    return not isinstance(body, bytes) or not body.startswith(b"{")


def _with_targets(
    body: Body, upload: Upload, setup: FeedSetup, memory: LayoutMemory, warnings: Warnings, size: int | None = None
) -> dict[str, Readings]:
    """A target is not read like a tag, so each model whose target came reads the body as it would alone.

    `size` is given for the export at the start of a history, which no one waits for.
    """
    came = (*upload.readings.tags, *upload.text_columns, *upload.quality_columns)
    found = {}
    if isinstance(upload.readings, Table) and size is None:
        check_request(rows=len(upload.readings), cells=upload.readings.values.size, models=len(setup.models))
    for model in (model for model in setup.models if as_stored((model.settings.target,), came)[0] in came):
        try:
            own = model.settings.model_copy(update={"target": as_stored((model.settings.target,), came)[0]})
            found[model.name] = decode(body, read_targets, size, own, setup.feed.stats.tags, copy(memory))
        except TooCostlyError:
            raise
        except InputError as error:
            warnings.add(
                "labels_refused", f"{model.name}: Its column {model.settings.target!r} gave no labels. {error}"
            )
    return found


def row_count(accepted: Accepted) -> int:
    return sum(len(part) for answer in accepted.answers.values() for part in answer.predictions)


def batch_reply(accepted: Accepted, address: Address) -> Iterator[bytes]:
    """The JSON of a `BatchReply` or a `FeedReply`, in pieces, so that a long one is never held whole."""
    yield orjson.dumps({"batch_id": accepted.batch_id, "warnings": accepted.warnings})[:-1]
    if address.kind == "model":
        yield b","
        yield from _fields(accepted.answers[address.name], accepted.sent_order)
    else:
        yield b',"models":{'
        for index, (name, answer) in enumerate(accepted.answers.items()):
            yield b"%s%s:{" % (b"," if index else b"", orjson.dumps(name))
            yield from _fields(answer, accepted.sent_order)
            yield b"}"
        yield b"}"
    yield b"}"


def _fields(answer: Answer, sent_order: list[int] | None) -> Iterator[bytes]:
    issued = (as_issued(part, answer.version, answer.regression) for part in answer.predictions)
    pieces: Iterable[bytes] = (orjson.dumps(part)[1:-1] for part in issued)
    if sent_order and answer.predictions:
        place: dict[str | None, int] = {iso_time(time): index for index, time in reversed(list(enumerate(sent_order)))}
        # As text, a long reply takes a fraction of the room while it is sorted. orjson's own bytes are oversized.
        placed = [(place[item["timestamp"]], orjson.dumps(item).decode()) for part in issued for item in part]
        placed.sort(key=itemgetter(0))
        pieces = (
            ",".join(text for _, text in placed[start : start + _ROWS_A_PIECE]).encode()
            for start in range(0, len(placed), _ROWS_A_PIECE)
        )
    yield b'"version":%d,"predictions":[' % answer.version
    for index, piece in enumerate(pieces):
        yield (b"," if index else b"") + piece
    yield b"]"
