"""A whole lab file for a shared feed: each model takes its own analysis, and the feed keeps them all."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

from typing_extensions import TypedDict

from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab.base.readings import LabResult
from trimtab.labels.identity import label_key
from trimtab.labels.register import reported_order
from trimtab_service.core.feeds.locking import FAILED, LockedFeed, Sender, feeding
from trimtab_service.core.feeds.setup import FeedSetup
from trimtab_service.core.labels.accept import LabelsReply, file_labels
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.service import Service
from trimtab_service.core.shapes import NoticeList, documented
from trimtab_service.ingest.labels import results_for
from trimtab_service.storage import feeds
from trimtab_service.storage.records import FeedResult, Model

_MOST_NAMED = 100
_MOST_NEW_SAMPLES = 20
"""More than so many new samples in one delivery are a history."""


class Untaken(TypedDict):
    analysis: str | None
    sample_point: str | None
    results: int


@documented
class FeedLabelsReply(TypedDict):
    accepted: int
    """The sum over the models."""
    models: dict[str, LabelsReply]
    untaken: list[Untaken]
    """What no model took. The feed keeps it for models that are made later."""
    warnings: NoticeList


def accept_lab_file(
    service: Service, setup: FeedSetup, results: list[LabResult], warnings: Warnings, sender: Sender, long: bool
) -> FeedLabelsReply:
    return feeding(service, setup, long, lambda locked: _accept(locked, results, warnings.copy(), sender))


def _accept(locked: LockedFeed, results: list[LabResult], warnings: Warnings, sender: Sender) -> FeedLabelsReply:
    results = _addressed(results, locked)
    untaken = Counter((result.analysis, result.sample_point) for result in results)
    replies: dict[str, LabelsReply] = {}
    locked.sent_by(sender)
    keep_results(locked, results)
    for each in (*locked.models, *locked.failed):
        own_warnings, accepted = Warnings(), 0
        if each in locked.failed:
            own_warnings.add("model_failed", FAILED)
        else:
            with locked.apart(each):
                own, accepted = take_own(each, results, own_warnings)
            for result in own:
                untaken.pop((result.analysis, result.sample_point), None)
        replies[each.model.name] = {"accepted": accepted, "warnings": own_warnings.as_list()}
        tell_of(each.model, own_warnings, warnings)
    for (analysis, point), count in untaken.items():
        what = " at ".join(repr(name) for name in (analysis, point) if name)
        warnings.add("untaken_results", f"No model took the results for {what}. See `labels.analysis`.", count)
    return {
        "accepted": sum(reply["accepted"] for reply in replies.values()),
        "models": replies,
        "untaken": [
            {"analysis": analysis, "sample_point": point, "results": count}
            for (analysis, point), count in untaken.most_common(_MOST_NAMED)
        ],
        "warnings": warnings.as_list(),
    }


def take_own(each: LockedModel, results: list[LabResult], warnings: Warnings) -> tuple[list[LabResult], int]:
    """A model's own results, and how many of them stand."""
    try:
        own = own_results(results, each.config, warnings)
        # A model that is still working through the feed's history will come to them.
        return own, file_labels(each, own, warnings) if each.model.stats.adopted_results is None else len(own)
    except InputError as error:
        warnings.add("labels_refused", f"It took no results. {error}")
        return [], 0


def own_results(results: list[LabResult], config: ModelConfig, warnings: Warnings) -> list[LabResult]:
    """Results that name only a sample point are for the models that name one."""
    named = [result for result in results if result.analysis or config.labels.sample_point]
    return results_for(named, config, warnings)


def _addressed(results: list[LabResult], locked: LockedFeed) -> list[LabResult]:
    """Results must say whose they are, unless there is only one analysis that they could be of.

    The feed remembers which, so that deleting one model does not hand its results to another.
    """
    if not results or any(result.analysis or result.sample_point for result in results):
        return results
    stats, configs = locked.feed.stats, [each.config for each in (*locked.models, *locked.failed)]
    analyses = [*filter(None, [stats.unnamed_analysis]), *(each.labels.analysis or each.target for each in configs)]
    points = {(each.labels.sample_point or "").casefold() for each in configs}
    if len({name.casefold() for name in analyses}) != 1 or len(points) > 1:
        raise InputError(
            "The results name no analysis, so nothing says which model they are for. Give each an `analysis`, or post "
            "them to that model's /labels."
        )
    stats.unnamed_analysis = analyses[0]
    return [replace(result, analysis=analyses[0]) for result in results]


def keep_results(locked: LockedFeed, results: Sequence[LabResult], rows_before: Sequence[int] | None = None) -> None:
    """But for resends: a file's lines that the feed has had, and JSON that repeats the last word on its sample.

    Without `rows_before`, they have come just now.
    """
    if not results:
        return
    stats, keys = locked.feed.stats, [_key(result) for result in results]
    stored = feeds.results_by_keys(locked.connection, locked.feed.id, list(set(keys)))
    seen, last_words = {item.result for item in stored}, {item.key: item.result for item in stored}
    sent_last = dict(zip(keys, results, strict=True))
    new = [
        FeedResult(locked.feed.id, 0, key, rows, locked.now, result, locked.author)
        for key, result, rows in zip(keys, results, rows_before or [stats.rows] * len(results), strict=True)
        if (result not in seen if result.from_file else last_words.get(key) != sent_last[key])
    ]
    if (
        rows_before is None
        and len({item.result.sampled_at for item in new if item.result.from_file}) > _MOST_NEW_SAMPLES
    ):
        new = _by_their_own_times(new)
    for item in new:
        item.number = stats.lab_results = stats.lab_results + 1
    feeds.add_results(locked.connection, new)


def _by_their_own_times(items: Sequence[FeedResult]) -> list[FeedResult]:
    """A lab's history may be sent long after its rows, so its arrival says nothing of when each result was known."""
    known: dict[str, int] = {}
    timed = []
    for item in (items[line] for line in reported_order([item.result for item in items])):
        time = item.result.result_at or item.result.sampled_at or 0
        known[item.key] = max(time, known.get(item.key, time))
        timed.append((known[item.key], replace(item, rows_before=0)))
    return [item for _, item in sorted(timed, key=itemgetter(0))]


def _key(result: LabResult) -> str:
    """A digest, because PostgreSQL's indexes take no long texts."""
    return hashlib.sha256(repr((result.analysis, result.sample_point, label_key(result))).encode()).hexdigest()[:32]


def tell_of(model: Model, own: Warnings, warnings: Warnings) -> None:
    """Add a model's warnings to its feed's."""
    for notice in own.as_list():
        warnings.add(notice["code"], f"{model.name}: {notice['message']}", notice["count"])
