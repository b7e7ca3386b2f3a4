"""Every kind of warning and notice: what is wrong and what to do about it, in a plant's words, and when it stands.

A kind stands for one of three causes:

- `status` or `state`: predictions, or a tag in them, have had it for as long as `after` says, which `Watch` counts.
- `when`: a rule holds of the `Situation`, which its wording can quote as `{now.field}`.
- neither: the lab's results or a part of the engine report a `Finding` of it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from trimtab.base.config import SECOND
from trimtab.base.rows import Status, TagState
from trimtab.base.snapshot import record

Severity = Literal["critical", "warning", "notice"]
"""A notice is only shown. The others call a person, and can be acknowledged and shelved."""
BACKLOG = 5000
# Worse than the baseline by this much, over this many labels, is no longer chance or rounding.
WORSE_RATIO, WORSE_LABELS = 1.2, 20
_MOST_TAGS = 20
_MINUTE = 60 * SECOND


@dataclass(frozen=True, kw_only=True)
class Situation:
    """What the rules know of a live model or feed. With the defaults, nothing is wrong."""

    running: bool = True
    silent_seconds: float = 0.0
    """Since new readings came."""
    stale_after_seconds: float = 0.0
    frozen_tags: Sequence[str] = ()
    has_rows: bool = False
    has_version: bool = False
    learned: int = 0
    rows_since_label: int = 0
    labels_overdue_after_rows: int = 0
    manages_without_labels: bool = False
    unsettled: bool = False
    """A classifier's supervised and adapted models are both credible."""
    new_tags: Sequence[str] = ()
    """Those that the feed has lately gained, and that the model leaves out."""
    held_labels: int = 0
    labels_set_aside: int = 0
    why_set_aside: str = ""
    """The commonest reason, as the rest of a sentence about one label."""
    scored: int = 0
    recent_error: float = 0.0
    holding_error: float | None = None
    """What holding the last result gave over the same `scored` labels, if they say something about the model."""
    failure: str | None = None
    outdated: str | None = None
    """What a version that is held back has learned that no longer stands."""
    readings_wait: bool = False
    """The version that is served is being rebuilt."""
    unaccepted: str | None = None
    """How far a rebuild moved the answers of a version that is held back, until a person accepts that."""
    proposed_version: int | None = None
    pending: int = 0
    catching_up: bool = False
    """It is rebuilding, or working through its feed's history."""
    quarantined: int = 0

    @property
    def is_stale(self) -> bool:
        return self.silent_seconds > self.stale_after_seconds

    @property
    def silence(self) -> str:
        units = ("days", 86_400), ("hours", 3600), ("minutes", 60)
        unit, size = next((each for each in units if self.silent_seconds >= 2 * each[1]), units[-1])
        return f"{self.silent_seconds / size:.0f} {unit}"

    @property
    def labels_are_overdue(self) -> bool:
        # Until there is a model, `no_predictor` asks for labels, and the lab's pace may not be known yet.
        return self.running and self.has_version and self.rows_since_label > self.labels_overdue_after_rows


class Delay(NamedTuple):
    """Trouble must last this many gaps between labels, or this long in plant time if that is sooner."""

    gaps: float
    time: int
    least_rows: int


_SOON = Delay(gaps=1, time=15 * _MINUTE, least_rows=10)
_PATIENTLY = Delay(gaps=3, time=480 * _MINUTE, least_rows=30)
"""For what may be a real move of the plant."""


@dataclass(frozen=True, kw_only=True)
class Kind:
    code: str
    reason: str = ""
    """It tells apart the wordings of one code."""
    severity: Severity = "warning"
    problem: str
    action: str
    status: Status | None = None
    state: TagState | None = None
    after: Delay = _SOON
    when: Callable[[Situation], object] | None = None
    tags: Callable[[Situation], Sequence[str | None]] = lambda now: (None,)
    """Each gets a warning of its own, so that shelving one silences no other."""


_CHECK_SENSOR = "Do not act on doubtful predictions. Check {tag} and its transmitter."
_MEND_SENSOR = "Check {tag} and its transmitter. Predictions go on without it: act only on those that are `ok`."
_OR_EXEMPT = " If it is meant to stand still, add it to `input.frozen_exempt`."
_OR_SAMPLE = " If it reads true, take a lab sample: the model then accepts the new condition."

_OF_READINGS = (
    Kind(
        code="stale_feed",
        severity="critical",
        problem="No new readings have come for {now.silence}.",
        action="Stop trusting the last prediction. Check the collector, its key and the historian.",
        # A stopped plant's historian still sends, so this holds during a shutdown too.
        when=lambda now: now.is_stale,
    ),
    Kind(
        code="no_data",
        severity="critical",
        problem="Rows come, but none of the model's tags has a reading.",
        action="Rely on the lab. Check the collector's link to the control system, and the tag names.",
        status=Status.NO_DATA,
    ),
    Kind(
        code="stale_rows",
        problem="Rows were made from held readings, because none of the model's tags had a new one.",
        action="Do not act on stale predictions. Check the collector, and have it send the readings that it missed.",
        status=Status.STALE,
    ),
    Kind(
        code="frozen_tag",
        problem="Not moving: {tag}.",
        action=_CHECK_SENSOR + _OR_EXEMPT,
        when=lambda now: now.running and now.frozen_tags,
        tags=lambda now: now.frozen_tags[:_MOST_TAGS],
    ),
    Kind(
        code="faulty_tag",
        reason="frozen_input",
        problem="{tag} has not moved for `input.frozen_after` rows.",
        action=_CHECK_SENSOR + _OR_EXEMPT,
        status=Status.FROZEN_INPUT,
    ),
    Kind(
        code="faulty_tag",
        reason="stuck",
        problem="{tag} has stopped moving, or no new reading of it comes.",
        action=_MEND_SENSOR + _OR_EXEMPT,
        status=Status.STUCK,
        state=TagState.STUCK,
    ),
    Kind(
        code="faulty_tag",
        reason="filled",
        problem="{tag} has no reading.",
        action=_MEND_SENSOR + " If it is gone for good, take it out of `features`.",
        status=Status.FILLED,
        state=TagState.MISSING,
    ),
    Kind(
        code="faulty_tag",
        reason="implausible",
        problem="{tag} reads far from anything that it has read before.",
        action=_MEND_SENSOR + " If the reading is a fault code, add it to `input.missing`.",
        status=Status.IMPLAUSIBLE,
        state=TagState.IMPLAUSIBLE,
    ),
    Kind(
        code="faulty_tag",
        reason="out_of_range",
        problem="{tag} is outside its valid range.",
        action=_CHECK_SENSOR + " If it reads true, widen `input.ranges`.",
        status=Status.OUT_OF_RANGE,
    ),
    Kind(
        code="faulty_tag",
        reason="outside",
        problem="{tag} is outside the range that the model has learned.",
        action=_CHECK_SENSOR + _OR_SAMPLE,
        status=Status.OUTSIDE,
        after=_PATIENTLY,
    ),
    Kind(
        code="faulty_tag",
        reason="contradicts",
        problem="{tag} reads differently from what the other tags imply.",
        action=_CHECK_SENSOR + _OR_SAMPLE,
        status=Status.CONTRADICTS,
        state=TagState.SUSPECT,
        after=_PATIENTLY,
    ),
    Kind(
        code="faulty_tag",
        reason="repaired",
        problem="{tag} has shifted against the other tags, and is being re-zeroed by them.",
        action="Check the calibration of {tag}. Act only on predictions that are `ok`." + _OR_SAMPLE,
        state=TagState.SHIFTED,
        after=_PATIENTLY,
    ),
    Kind(
        code="faulty_tag",
        reason="beyond_range",
        problem="The prediction of {tag} is outside its valid range.",
        action="Do not act on it. Take a lab sample, and check the tags that the model leans on most.",
        status=Status.BEYOND_RANGE,
        after=_PATIENTLY,
    ),
    Kind(
        code="faulty_tag",
        reason="unseen_category",
        problem="{tag} has a value that no lab result has covered yet.",
        action="Rely on the lab, and sample until this clears.",
        status=Status.UNSEEN_CATEGORY,
        after=_PATIENTLY,
    ),
    Kind(
        code="suspect_tag",
        severity="notice",
        problem="A model doubts the newest reading of {tag}.",
        action="Nothing yet. It becomes a warning if it lasts.",
    ),
    Kind(
        code="new_tag",
        severity="notice",
        problem="The feed has gained {tag}, which the model does not use.",
        action="If it bears on the quality, or replaces a tag that is gone, try it in `features` as a challenger.",
        when=lambda now: now.new_tags,
        tags=lambda now: now.new_tags[:_MOST_TAGS],
    ),
    Kind(
        code="analyser",
        problem="The online analyser {tag} is set aside: it is stuck, silent or far from the lab.",
        action="Check and calibrate it. Predictions go on without it.",
    ),
)

_OF_THE_LAB = (
    *(
        Kind(
            code="lab_disagrees",
            reason=side,
            problem=f"The lab keeps finding {{tag}} {side}er than predicted.",
            action="Rely on the lab. Check the lab's method and the main sensors. If the model is frozen, resume it.",
        )
        for side in ("high", "low")
    ),
    Kind(
        code="lab_disagrees",
        reason="misses",
        problem="Lab results for {tag} miss the prediction much more often than they did.",
        action="Rely on the lab. Check the sample times, `labels.dead_time` and the main sensors.",
    ),
    Kind(
        code="labs_not_learned",
        problem="Lab results for {tag} come, but none of the last few could be learned.",
        action="Look at their outcomes. The usual causes are a wrong time zone, `input.running` and `input.ranges`.",
    ),
    Kind(
        code="stuck_analyser",
        problem="The results for {tag} keep repeating one value, as those of a stuck analyser do.",
        action="Check the analyser and its sample line. If the value is real, release those results.",
    ),
    Kind(
        code="labels_overdue",
        problem="No label for {now.rows_since_label:,} rows.",
        action="Check the link to the lab, or take a sample.",
        when=lambda now: now.labels_are_overdue and not now.manages_without_labels,
    ),
    Kind(
        code="labels_overdue",
        reason="label_free",
        severity="notice",
        problem="No label for {now.rows_since_label:,} rows.",
        action="Check the link to the lab, or take a sample.",
        when=lambda now: now.labels_are_overdue and now.manages_without_labels,
    ),
    Kind(
        code="held_labels",
        severity="notice",
        problem="Suspect lab results that wait for a decision: {now.held_labels}.",
        action="Release or discard them.",
        when=lambda now: now.held_labels,
    ),
    Kind(
        code="labels_set_aside",
        severity="notice",
        problem="Lab results that are set aside, and not learned: {now.labels_set_aside:,}.",
        action="Review them on the Labels tab. A typical one {now.why_set_aside}.",
        when=lambda now: now.labels_set_aside,
    ),
)

_OF_THE_MODEL = (
    Kind(
        code="prediction_failing",
        severity="critical",
        problem="The model gives no value for these readings.",
        action="Rely on the lab. Read the service's log, and roll back if it began with one version.",
        status=Status.FAILED,
    ),
    Kind(
        code="no_predictor",
        problem="There is no model yet, so readings get no prediction.",
        action="Send lab results for times that have readings. A backtest shows how many are needed.",
        when=lambda now: now.has_rows and not now.has_version,
    ),
    Kind(
        code="no_predictor",
        reason="no_labels",
        severity="critical",
        problem="No label is left to learn from, so there are no predictions.",
        action="Lift an exclusion, or send lab results.",
        when=lambda now: now.has_version and not now.learned,
    ),
    Kind(
        code="unconfirmed",
        problem="The readings have drifted, and nothing shows whether the classes have moved with them.",
        action="Send some of the suggested samples to the lab, or declare `label_free.boundary`.",
        when=lambda now: now.running and now.unsettled,
    ),
    Kind(
        code="bias_limit",
        problem="The bias of {tag} keeps moving as fast as `bias_step` lets it.",
        action="Check the lab results. If they are right, check the gains.",
    ),
    Kind(
        code="unused_gain",
        problem="`params.gains` bounds {tag}, which is not one of the model's inputs.",
        action="Correct its name, or take it out.",
    ),
    Kind(
        code="outdated_version",
        problem="{now.outdated}",
        action="Resume the model, or approve the rebuild, to serve one that follows it.",
        when=lambda now: now.outdated,
    ),
    Kind(
        code="rebuilding",
        severity="notice",
        problem="The model is being rebuilt from its log. Readings are kept, and predicted when that is done.",
        action="Wait, and rely on the lab meanwhile.",
        when=lambda now: now.readings_wait,
    ),
    Kind(
        code="unaccepted_rebuild",
        problem="The version that is served had to be rebuilt. {now.unaccepted}",
        action="Compare its predictions with the lab, and accept them. Until then they are doubtful.",
        when=lambda now: now.unaccepted,
    ),
    Kind(
        code="approval",
        severity="notice",
        problem="Version {now.proposed_version} waits for approval.",
        action="Compare it, and approve it.",
        when=lambda now: now.proposed_version,
    ),
    Kind(
        code="worse_than_baseline",
        severity="notice",
        problem="Lately, holding the last lab result would have done better.",
        action="Check the model's tags and `labels.dead_time`.",
        when=lambda now: (
            now.running
            and now.scored >= WORSE_LABELS
            and now.holding_error is not None
            and now.recent_error > max(WORSE_RATIO * now.holding_error, 1e-9)
        ),
    ),
)

_OF_THE_WORKER = (
    Kind(
        code="failed_adaptation",
        severity="critical",
        problem="{now.failure}",
        action="The last good version still predicts. The worker's log gives the cause.",
        when=lambda now: now.failure,
    ),
    Kind(
        code="backlog",
        problem="The worker is {now.pending:,} events behind.",
        action="Wait if history is being loaded. Otherwise check that a worker runs, or add one.",
        when=lambda now: now.pending > BACKLOG and not now.catching_up,
    ),
    Kind(
        code="quarantine",
        severity="notice",
        problem="Batches set aside because they could not be learned: {now.quarantined}.",
        action="The worker's log gives the cause.",
        when=lambda now: now.quarantined,
    ),
)

CATALOGUE = {(kind.code, kind.reason): kind for kind in (*_OF_THE_WORKER, *_OF_THE_MODEL, *_OF_READINGS, *_OF_THE_LAB)}


def is_about_readings(code: str) -> bool:
    """Then the models of one feed have it in common."""
    return any(kind.code == code for kind in _OF_READINGS)


@record("finding")
class Finding:
    """Something that needs a person."""

    kind: str
    tag: str | None = None
    reason: str = ""
    """It may change while the warning stands, as when an implausible reading turns out to be stuck."""

    @property
    def key(self) -> str:
        """What makes it the same warning from opening to closing."""
        return self.kind if self.tag is None else f"{self.kind}:{self.tag}"

    @property
    def entry(self) -> Kind:
        return CATALOGUE[self.kind, self.reason]

    @property
    def severity(self) -> Severity:
        return self.entry.severity

    @property
    def problem(self) -> str:
        return self.worded(Situation())[0]

    @property
    def action(self) -> str:
        return self.worded(Situation())[1]

    @property
    def has_live_rule(self) -> bool:
        """Whether a live model's `Situation` tells the same at first hand, without waiting for the worker."""
        return self.entry.when is not None or self.reason == "frozen_input"

    def worded(self, now: Situation) -> tuple[str, str]:
        """The problem, and the action."""
        return self.entry.problem.format(tag=self.tag, now=now), self.entry.action.format(tag=self.tag, now=now)


def standing(now: Situation, reported: Iterable[Finding] = ()) -> list[Finding]:
    """All that stands for a live model: what the rules find, and what its rows, labels and engine have `reported`."""
    found = [
        Finding(kind=kind.code, tag=tag, reason=kind.reason)
        for kind in CATALOGUE.values()
        if kind.when and kind.when(now)
        for tag in kind.tags(now)
    ]
    return found + [finding for finding in reported if not finding.has_live_rule]
