"""A whole lab file for a shared feed: each model takes its own analysis, and the feed keeps them all."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from typing_extensions import TypedDict

from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab.base.readings import LabResult
from trimtab.labels.identity import label_key
from trimtab_service.core.feeds.locking import LockedFeed, Sender, feeding
from trimtab_service.core.feeds.setup import FeedSetup
from trimtab_service.core.labels.accept import LabelsReply, file_labels
from trimtab_service.core.service import Service
from trimtab_service.core.shapes import NoticeList, documented
from trimtab_service.ingest.labels import results_for
from trimtab_service.storage import feeds
from trimtab_service.storage.records import FeedResult, Model

_MOST_NAMED = 100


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
    results = _addressed(results, setup)
    untaken = Counter((result.analysis, result.sample_point) for result in results)
    replies: dict[str, LabelsReply] = {}
    with feeding(service, setup, long) as locked:
        locked.sent_by(sender)
        keep_results(locked, results)
        for each in locked.models:
            own_warnings, accepted = Warnings(), 0
            try:
                own = own_results(results, each.config, own_warnings)
                # A model that is still working through the feed's history will come to them.
                accepted = (
                    file_labels(each, own, own_warnings) if each.model.stats.adopted_results is None else len(own)
                )
                for result in own:
                    untaken.pop((result.analysis, result.sample_point), None)
            except InputError as error:
                own_warnings.add("labels_refused", f"It took no results. {error}")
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


def own_results(results: list[LabResult], config: ModelConfig, warnings: Warnings) -> list[LabResult]:
    """Results that name only a sample point are for the models that name one."""
    named = [result for result in results if result.analysis or config.labels.sample_point]
    return results_for(named, config, warnings)


def _addressed(results: list[LabResult], setup: FeedSetup) -> list[LabResult]:
    """Results must say whose they are, unless there is only one model that they could be for."""
    if not results or any(result.analysis or result.sample_point for result in results):
        return results
    if len(setup.models) != 1:
        raise InputError(
            "The results name no analysis, so nothing says which model they are for. Give each an `analysis`, or post "
            "them to that model's /labels."
        )
    config = setup.models[0].settings
    return [replace(result, analysis=config.labels.analysis or config.target) for result in results]


def keep_results(locked: LockedFeed, results: Sequence[LabResult]) -> None:
    """But for resends: a file's lines that the feed has had, and JSON that repeats the last word on its sample."""
    stats = locked.feed.stats
    keys = [_key(result) for result in results]
    stored = feeds.results_by_keys(locked.connection, locked.feed.id, list(set(keys)))
    seen, last_words = {item.result for item in stored}, {item.key: item.result for item in stored}
    sent_last = dict(zip(keys, results, strict=True))
    new = [
        (key, result)
        for key, result in zip(keys, results, strict=True)
        if (result not in seen if result.from_file else last_words.get(key) != sent_last[key])
    ]
    kept = [
        FeedResult(
            feed_id=locked.feed.id,
            number=number,
            key=key,
            rows_before=stats.rows,
            arrived_at=locked.now,
            result=result,
            author=locked.author,
        )
        for number, (key, result) in enumerate(new, stats.lab_results + 1)
    ]
    feeds.add_results(locked.connection, kept)
    stats.lab_results += len(kept)


def _key(result: LabResult) -> str:
    """A digest, because PostgreSQL's indexes take no long texts."""
    return hashlib.sha256(repr((result.analysis, result.sample_point, label_key(result))).encode()).hexdigest()[:32]


def tell_of(model: Model, own: Warnings, warnings: Warnings) -> None:
    """Add a model's warnings to its feed's."""
    for notice in own.as_list():
        warnings.add(notice["code"], f"{model.name}: {notice['message']}", notice["count"])
