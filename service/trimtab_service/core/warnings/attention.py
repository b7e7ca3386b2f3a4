"""What about a model or a feed needs a person now. The library's catalogue judges the facts that are gathered here."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from trimtab.base.config import SECOND
from trimtab.base.layout import Layout
from trimtab.base.tag_names import as_stored
from trimtab.labels.outcomes import meaning
from trimtab.labels.overdue import overdue_after
from trimtab.warnings.catalogue import Finding, Situation, is_about_readings, standing
from trimtab_service.core.log.lanes import Lanes
from trimtab_service.core.log.moves import in_words
from trimtab_service.core.shapes.status import Attention, Shelved
from trimtab_service.storage.records import Model, ModelView
from trimtab_service.storage.stats import FeedStats, WorkSummary
from trimtab_service.times import DAY, MINUTE, age_seconds, iso_time

HEALTH = ("critical", "warning", "notice", "ok")
_LEAST_STALE = 15 * MINUTE
_ACCURACY_SLACK = 0.02
_NEW_FOR = 7 * DAY
_MEND = "Check the tag and its transmitter. The pages of the models that it affects say more."


def stale_after_seconds(feed: FeedStats) -> float:
    return max(_LEAST_STALE, 5 * feed.feed_gap) / SECOND


def feed_situation(feed: FeedStats, now: int) -> Situation:
    return Situation(silent_seconds=age_seconds(feed.rows_at, now) or 0, stale_after_seconds=stale_after_seconds(feed))


def model_situation(view: ModelView, own: Lanes, now: int) -> Situation:
    model, work, feed = view
    stats, label_free = model.stats, own.leading.summary.get("label_free")
    adapts_alone = label_free and label_free["source"] != "supervised" and not label_free["needs_labels"]
    scored, recent_error, holding_error = recent_errors(work.summary)
    set_aside = stats.labels_set_aside
    return replace(
        feed_situation(feed.stats, now),
        running=stats.running,
        frozen_tags=stats.frozen_tags,
        has_rows=bool(stats.rows),
        has_version=bool(model.version),
        learned=stats.learned,
        rows_since_label=stats.rows_since_label,
        labels_overdue_after_rows=overdue_after(stats.label_gaps, model.settings.label_free),
        manages_without_labels=bool(adapts_alone) and not (model.held_back or own.rebuilding),
        unsettled=bool(label_free and label_free.get("unsettled")),
        new_tags=_unused_new_tags(model, now),
        held_labels=own.leading.summary.get("held", 0),
        labels_set_aside=sum(set_aside.values()),
        why_set_aside=meaning(max(set_aside, key=set_aside.__getitem__)) if set_aside else "",
        scored=scored,
        recent_error=recent_error,
        holding_error=holding_error,
        failure=work.failure["message"] if work.failure else None,
        outdated=stats.outdated if model.frozen or (model.held_back and not own.rebuilding) else None,
        readings_wait=model.readings_wait,
        unaccepted=in_words(stats.moved, model.regression) if stats.unaccepted else None,
        proposed_version=model.last_version if model.last_version > model.version else None,
        pending=view.pending,
        catching_up=own.rebuilding or stats.rebuild is not None or stats.adopted_results is not None,
        quarantined=len(own.champion.quarantined),
    )


def _unused_new_tags(model: Model, now: int) -> list[str]:
    if not (new := [tag for tag, since in model.stats.new_tags.items() if now - since < _NEW_FOR]):
        return []
    config = model.settings
    used = as_stored((*Layout(config, config.features or new).tags, config.target), tuple(new))
    return [tag for tag in new if tag not in used]


def feed_attention(feed: FeedStats, readers: Sequence[Model], now: int) -> list[Attention]:
    """A tag is a warning once it is one for some model, and until then a notice."""
    items = {item["key"]: item for item in attention(feed_situation(feed, now))}
    for stats in (model.stats for model in readers):
        for key, warning in stats.warnings.items():
            if warning["tag"] in feed.tags and is_about_readings(warning["code"]):
                tag, code, message = warning["tag"] or "", warning["code"], warning["message"]
                items[key] = Attention(severity="warning", code=code, key=key, tag=tag, message=message, action=_MEND)
    for tag in sorted({tag for model in readers for tag in model.stats.bad_tags} & set(feed.tags)):
        item = item_of(Finding(kind="suspect_tag", tag=tag), Situation())
        if not any(other.get("tag") == tag for other in items.values()):
            items[item["key"]] = item
    return sorted(items.values(), key=lambda item: HEALTH.index(item["severity"]))


def model_attention(view: ModelView, own: Lanes, now: int) -> list[Attention]:
    """With what the ledger knows of each warning."""
    stats, stored = view.model.stats, [*view.work.summary.get("findings", ()), *own.leading.summary.get("findings", ())]
    reported = [Finding(kind=one["kind"], tag=one["tag"], reason=one["reason"]) for one in stored]
    items = attention(model_situation(view, own, now), reported)
    for key, item in warnings_among(items).items():
        if opened := stats.warnings.get(key):
            item["since"] = iso_time(opened["opened_at"])
            if "acknowledged" in opened:
                item["acknowledged"] = opened["acknowledged"]
        if (shelf := stats.shelves.get(key)) and shelf["until"] > now:
            item["shelved"] = Shelved(
                who=shelf["who"], when=shelf["when"], reason=shelf["reason"], until=iso_time(shelf["until"])
            )
    return items


def attention(situation: Situation, reported: Iterable[Finding] = ()) -> list[Attention]:
    """The worst first."""
    items = [item_of(finding, situation) for finding in standing(situation, reported)]
    return sorted(items, key=lambda item: HEALTH.index(item["severity"]))


def item_of(finding: Finding, situation: Situation) -> Attention:
    message, action = finding.worded(situation)
    item = Attention(severity=finding.severity, code=finding.kind, key=finding.key, message=message, action=action)
    if finding.tag is not None:
        item["tag"] = finding.tag
    return item


def warnings_among(items: Iterable[Attention]) -> dict[str, Attention]:
    return {item["key"]: item for item in items if item["severity"] != "notice"}


def health(items: Sequence[Attention]) -> str:
    """Shelving a warning quietens it, but does not make the model healthy."""
    return min(("notice" if "shelved" in item else item["severity"] for item in items), key=HEALTH.index, default="ok")


def recent_errors(summary: WorkSummary) -> tuple[int, float, float | None]:
    """How many labels were scored lately, the model's error on them, and that of holding the last result."""
    recent = summary.get("metrics", {}).get("recent")
    if not recent or (holding := recent["baselines"]["last_label"]) is None:
        return 0, 0.0, None
    # While the recent scores hold a failed sensor's predictions, they say nothing about the model.
    if summary.get("labels_since_fault", recent["scored"]) < recent["scored"]:
        return 0, 0.0, None
    if recent.get("mae") is not None:
        return recent["scored"], recent["mae"], holding
    return recent["scored"], 1 - recent["accuracy"], 1 - holding + _ACCURACY_SLACK
