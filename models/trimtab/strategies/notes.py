"""The record of one step: what was done and why, as numbers and as a sentence."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trimtab.base.adapter import Note
from trimtab.strategies.mechanisms import Mechanisms
from trimtab.strategies.strategy import Choice


@dataclass(frozen=True)
class Review:
    """What correction made of the last choice."""

    overruled: bool
    deployed: str
    best: str
    losses: Mapping[str, float]


def first_fit(strategy: str, rows: int) -> Note:
    return {
        "kind": "first_fit",
        "strategy": strategy,
        "mechanism": None,
        "losses": {},
        "correction": None,
        "loss": None,
        "message": f"Built the first model from {_rows(rows)}.",
    }


def adaptation(
    mechanisms: Mechanisms, strategy: str, rows: int, loss: float, review: Review | None, choice: Choice
) -> Note:
    task = mechanisms.algorithm.task
    sentences = [f"The model in use {_performance(task, loss)} on {_rows(rows)}."]
    if review is not None and review.overruled:
        sentences.append(
            f"In hindsight the candidate made by {review.best} {_performance(task, review.losses[review.best])}, "
            f"so learning goes on from it instead of the one made by {review.deployed}."
        )
    sentences += [f"Applied {choice.mechanism}, {choice.reason}:", mechanisms.describe(choice.mechanism)]
    return {
        "kind": "adaptation",
        "strategy": strategy,
        "mechanism": choice.mechanism,
        "losses": _plain_losses(choice.losses),
        "correction": None if review is None else {**vars(review), "losses": _plain_losses(review.losses)},
        "loss": _plain(loss),
        "message": " ".join(sentences).rstrip(": ").removesuffix(".") + ".",
    }


def _rows(count: int) -> str:
    return "1 labelled row" if count == 1 else f"{count} labelled rows"


def _performance(task: str, loss: float) -> str:
    if not math.isfinite(loss):
        return "gave no usable prediction"
    return f"had a mean error of {loss:.3g}" if task == "regression" else f"was wrong {loss:.0%} of the time"


def _plain(loss: float) -> float | None:
    return float(loss) if math.isfinite(loss) else None


def _plain_losses(losses: Mapping[str, float]) -> dict[str, Any]:
    return {name: _plain(loss) for name, loss in losses.items()}
