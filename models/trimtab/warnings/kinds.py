"""The kinds of warning, each with what is wrong and what to do about it, in a plant's words."""

from typing import Literal, NamedTuple

from trimtab.base.snapshot import record

Severity = Literal["critical", "warning"]


class Wording(NamedTuple):
    problem: str
    action: str
    severity: Severity = "warning"


_CHECK_SENSOR = "Do not act on doubtful predictions. Check {tag} and its transmitter."
_OR_SAMPLE = " If it reads true, take a lab sample: the model then accepts the new condition."

WORDINGS: dict[tuple[str, str], Wording] = {
    ("no_predictor", ""): Wording(
        "There is no model yet, so readings get no prediction.",
        "Send lab results for times that have readings. A backtest shows how many are needed.",
    ),
    ("prediction_failing", ""): Wording(
        "The model gives no value for these readings.",
        "Rely on the lab. Read the service's log, and roll back if it began with one version.",
        "critical",
    ),
    ("no_data", ""): Wording(
        "Rows come, but none of the model's tags has a reading.",
        "Rely on the lab. Check the collector's link to the control system, and the tag names.",
        "critical",
    ),
    ("faulty_tag", "stuck"): Wording(
        "{tag} has stopped moving, or no new reading of it comes.",
        _CHECK_SENSOR + " If it is meant to stand still, add it to `input.frozen_exempt`.",
    ),
    ("faulty_tag", "frozen_input"): Wording(
        "{tag} has not moved for `input.frozen_after` rows.",
        _CHECK_SENSOR + " If it is meant to stand still, add it to `input.frozen_exempt`.",
    ),
    ("faulty_tag", "filled"): Wording(
        "{tag} has no reading, and the prediction depends on it.",
        _CHECK_SENSOR + " If it is gone for good, take it out of `features`.",
    ),
    ("faulty_tag", "implausible"): Wording(
        "{tag} reads far from anything that it has read before.",
        _CHECK_SENSOR + " If the reading is a fault code, add it to `input.missing`.",
    ),
    ("faulty_tag", "out_of_range"): Wording(
        "{tag} is outside its valid range.", _CHECK_SENSOR + " If it reads true, widen `input.ranges`."
    ),
    ("faulty_tag", "outside"): Wording(
        "{tag} is outside the range that the model has learned.", _CHECK_SENSOR + _OR_SAMPLE
    ),
    ("faulty_tag", "contradicts"): Wording(
        "{tag} reads differently from what the other tags imply.", _CHECK_SENSOR + _OR_SAMPLE
    ),
    ("faulty_tag", "repaired"): Wording(
        "{tag} disagrees with the other tags, so the model uses what they imply instead.", _CHECK_SENSOR
    ),
    ("faulty_tag", "beyond_range"): Wording(
        "The prediction of {tag} is outside its valid range.",
        "Do not act on it. Take a lab sample, and check the tags that the model leans on most.",
    ),
    ("faulty_tag", "unseen_category"): Wording(
        "{tag} has a value that no lab result has covered yet.", "Rely on the lab, and sample until this clears."
    ),
    ("lab_disagrees", "high"): Wording(
        "The lab keeps finding {tag} higher than predicted.",
        "Rely on the lab. Check the lab's method and the main sensors. If the model is frozen, resume it.",
    ),
    ("lab_disagrees", "low"): Wording(
        "The lab keeps finding {tag} lower than predicted.",
        "Rely on the lab. Check the lab's method and the main sensors. If the model is frozen, resume it.",
    ),
    ("lab_disagrees", "misses"): Wording(
        "Lab results for {tag} miss the prediction much more often than they did.",
        "Rely on the lab. Check the sample times, `labels.dead_time` and the main sensors.",
    ),
    ("labs_not_learned", ""): Wording(
        "Lab results for {tag} come, but none of the last few could be learned.",
        "Look at their outcomes. The usual causes are a wrong time zone, `input.running` and `input.ranges`.",
    ),
    ("stuck_analyser", ""): Wording(
        "The results for {tag} keep repeating one value, as those of a stuck analyser do.",
        "Check the analyser and its sample line. If the value is real, release those results.",
    ),
    ("bias_limit", ""): Wording(
        "The bias of {tag} keeps moving as fast as `bias_step` lets it.",
        "Check the lab results. If they are right, check the gains.",
    ),
    ("unused_gain", ""): Wording(
        "`params.gains` bounds {tag}, which is not one of the model's inputs.", "Correct its name, or take it out."
    ),
    ("analyser", ""): Wording(
        "The online analyser {tag} is set aside: it is stuck, silent or far from the lab.",
        "Check and calibrate it. Predictions go on without it.",
    ),
}
"""By kind and reason."""
KINDS = tuple(dict.fromkeys(kind for kind, _ in WORDINGS))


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
    def severity(self) -> Severity:
        return WORDINGS[self.kind, self.reason].severity

    @property
    def problem(self) -> str:
        return WORDINGS[self.kind, self.reason].problem.format(tag=self.tag)

    @property
    def action(self) -> str:
        return WORDINGS[self.kind, self.reason].action.format(tag=self.tag)
