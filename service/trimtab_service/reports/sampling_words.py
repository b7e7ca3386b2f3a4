"""The study of fewer samples, in a plant engineer's words."""

from itertools import takewhile

from trimtab.evaluation.margins import labels_needed
from trimtab.evaluation.sampling import SamplingPlan, SamplingStudy
from trimtab_service.reports.backtest_words import what_was_taken


class DescribedStudy(SamplingStudy):
    method: str
    conclusions: list[str]
    """The first is the answer."""


def described(study: SamplingStudy) -> DescribedStudy:
    method = (
        f"From there on some samples are left out, and each plan is scored on the same {study['scored']:,} results."
    )
    today = study["plans"][0]
    *_, sparsest = today, *takewhile(lambda plan: plan["gain"]["low"] > 0, study["plans"])
    return {
        **study,
        "method": f"{what_was_taken(study['rows'], study['taken'])} {method}",
        "conclusions": [*_answer(study, sparsest), *_margins(study, sparsest)],
    }


def _answer(study: SamplingStudy, plan: SamplingPlan) -> list[str]:
    """`plan` is the sparsest that is shown to beat the lab alone, or else the one with every sample."""
    if plan["gain"]["high"] < 0:
        return ["No. Even with every sample, the lab alone is more accurate than the model."]
    if plan["gain"]["low"] <= 0:
        return ["These data do not show that. Even with every sample, the model's gain over the lab is within chance."]
    if plan["every"] == 1:
        return [
            "These data do not show that. The model is more accurate than the lab alone is today, but with "
            f"{_kept(study['plans'][1])} it is not clearly so."
        ]
    extra = plan["extra_error"]
    change = f"{'rises' if extra['value'] > 0 else 'falls'} by {_amount(study, abs(extra['value']))}"
    chance = ", which is within chance" if extra["low"] <= 0 <= extra["high"] else ""
    return [
        f"Yes. With {_kept(plan)}, the model is still more accurate than the lab alone is with all of them.",
        f"The model's own error then {change}, to {_amount(study, plan['error']['value'])}{chance}.",
    ]


def _margins(study: SamplingStudy, plan: SamplingPlan) -> list[str]:
    risk = f"an off-spec risk of {100 * study['risk']:g}%"
    if study["has_spec"] and not plan["margins"]:
        return [f"It takes {labels_needed(study['risk']):,} scored results to tell the margin at {risk}."]
    sentences = []
    for margin in plan["margins"]:
        lead, limit = f"With {_kept(plan)} and {risk},", f"the {margin['side']} limit of {margin['limit']:g}"
        distance = _amount(study, abs(margin["nearer"]))
        if margin["low"] > 0:
            sentences.append(f"{lead} the plant could run {distance} nearer {limit} than on the lab alone today.")
        elif margin["high"] < 0:
            sentences.append(f"{lead} the plant must stay {distance} farther from {limit} than on the lab alone today.")
        else:
            sentences.append(f"{lead} the margin to {limit} differs from the lab's alone by no more than chance.")
    return sentences


def _kept(plan: SamplingPlan) -> str:
    return "every sample" if plan["every"] == 1 else f"one sample in {plan['every']}"


def _amount(study: SamplingStudy, amount: float) -> str:
    return f"{amount:.3g} {study['units']}".strip() if study["task"] == "regression" else f"{amount:.1%} of the labels"
