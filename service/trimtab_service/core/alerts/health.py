"""What about a model needs a person now, the worst first."""

from collections.abc import Iterable, Iterator, Sequence

from trimtab.base.config import SECOND
from trimtab.warnings.kinds import Finding
from trimtab_service.core.shapes.status import Attention, ModelStatus
from trimtab_service.storage.stats import FeedStats, StoredFinding
from trimtab_service.times import MINUTE

HEALTH = ("critical", "warning", "notice", "ok")
_LEAST_STALE = 15 * MINUTE
_BACKLOG = 5000
# Worse than the baseline by this much, over this many labels, is no longer chance or rounding.
_WORSE_RATIO, _WORSE_LABELS = 1.2, 20


def stale_after_seconds(feed: FeedStats) -> float:
    return max(_LEAST_STALE, 5 * feed.feed_gap) / SECOND


def stale_feed(age_seconds: float | None, stale_after: float) -> Iterator[Attention]:
    """A stopped plant's historian still sends, so this holds during a shutdown too."""
    if age_seconds is not None and age_seconds > stale_after:
        message = f"No new readings have come for {_spell(age_seconds)}."
        action = "Stop trusting the last prediction. Check the collector, its key and the historian."
        yield _item("critical", "stale_feed", message, action)


def attention(
    status: ModelStatus, findings: Iterable[StoredFinding] = (), labels_since_fault: int | None = None
) -> list[Attention]:
    """`findings` are the library's warnings that stand."""
    feed = status["feed"]
    items = [*_of_learning(status), *stale_feed(feed["age_seconds"], feed["stale_after_seconds"])]
    if feed["running"]:
        items += _of_plant(status)
        # While the recent scores hold a failed sensor's predictions, they say nothing about the model.
        if labels_since_fault is None or labels_since_fault >= status["metrics"]["recent"]["scored"]:
            items += _of_scores(status)
    for stored in findings:
        # The status knows these two at first hand, without waiting for the worker.
        if stored["kind"] != "no_predictor" and stored["reason"] != "frozen_input":
            items.append(_of_finding(Finding(kind=stored["kind"], tag=stored["tag"], reason=stored["reason"])))
    return sorted(items, key=lambda item: HEALTH.index(item["severity"]))


def information(status: ModelStatus) -> list[str]:
    """Worth knowing, but a healthy plant gives it too."""
    return [alarm["message"] for alarm in (status["inputs"] or {}).get("alarms", ())]


def health(items: Sequence[Attention]) -> str:
    """Shelving a warning quietens it, but does not make the model healthy."""
    return min(("notice" if "shelved" in item else item["severity"] for item in items), key=HEALTH.index, default="ok")


def _item(severity: str, code: str, message: str, action: str, tag: str | None = None) -> Attention:
    item = Attention(severity=severity, code=code, key=Finding(kind=code, tag=tag).key, message=message, action=action)
    if tag is not None:
        item["tag"] = tag
    return item


def _of_finding(finding: Finding) -> Attention:
    return _item(finding.severity, finding.kind, finding.problem, finding.action, finding.tag)


def _of_learning(status: ModelStatus) -> Iterator[Attention]:
    counts = status["counts"]
    if status["error"]:
        action = "The last good version still predicts. The worker's log gives the cause."
        yield _item("critical", "failed_adaptation", status["error"], action)
    if status["version"] and not counts["learned"]:
        message = "No label is left to learn from, so there are no predictions."
        yield _item("critical", "no_predictor", message, "Lift an exclusion, or send lab results.")
    elif not status["version"] and counts["rows"]:
        yield _of_finding(Finding(kind="no_predictor"))
    if status["outdated"] and status["mode"] in ("frozen", "approval"):
        action = "Resume the model, or approve the rebuild, to serve one that follows it."
        yield _item("warning", "outdated_version", status["outdated"], action)
    if status["pending"] > _BACKLOG and status["mode"] != "rebuilding" and status["progress"] is None:
        action = "Wait if history is being loaded. Otherwise check that a worker runs, or add one."
        yield _item("warning", "backlog", f"The worker is {status['pending']:,} events behind.", action)
    if counts["quarantined"]:
        message = f"Batches set aside because they could not be learned: {counts['quarantined']}."
        yield _item("notice", "quarantine", message, "The worker's log gives the cause.")
    if held := status["waiting"]["held_labels"]:
        message = f"Suspect lab results that wait for a decision: {held}."
        yield _item("notice", "held_labels", message, "Release or discard them.")
    if proposed := status["proposed_version"]:
        yield _item("notice", "approval", f"Version {proposed} waits for approval.", "Compare it, and approve it.")


def _of_plant(status: ModelStatus) -> Iterator[Attention]:
    feed = status["feed"]
    if frozen := feed["frozen_tags"]:
        action = Finding(kind="faulty_tag", tag=frozen[0], reason="frozen_input").action
        yield _item("warning", "frozen_tag", f"Not moving: {', '.join(frozen[:5])}.", action, frozen[0])
    # Until there is a model, `no_predictor` asks for labels, and the lab's pace may not be known yet.
    if status["version"] and feed["rows_since_label"] > feed["labels_overdue_after_rows"]:
        asked = status["label_free"] and status["label_free"]["needs_labels"]
        severity = "notice" if status["mode"] == "label_free" and not asked else "warning"
        message = f"No label for {feed['rows_since_label']:,} rows."
        yield _item(severity, "labels_overdue", message, "Check the link to the lab, or take a sample.")


def _of_scores(status: ModelStatus) -> Iterator[Attention]:
    recent = status["metrics"]["recent"]
    if recent["scored"] >= _WORSE_LABELS and recent["baselines"]["last_label"] is not None:
        ours, theirs = recent.get("mae"), recent["baselines"]["last_label"]
        if ours is None:
            ours, theirs = 1 - recent["accuracy"], 1 - theirs + 0.02
        if ours > _WORSE_RATIO * theirs and ours > 1e-9:
            message = "Lately, holding the last lab result would have done better."
            yield _item("notice", "worse_than_baseline", message, "Check the model's tags and `labels.dead_time`.")


def _spell(seconds: float) -> str:
    unit, size = next(
        (unit, size) for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)) if seconds >= 2 * size
    )
    return f"{seconds / size:.0f} {unit}"
