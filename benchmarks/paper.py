"""Trimtab against the tables of Bakirov et al., "Automated Adaptation Strategies for Stream Learning"."""

from collections.abc import Callable
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from benchmarks import paper_ranks, paper_regression, paper_speed


class Part(StrEnum):
    SABLE = "sable"
    SPEED = "speed"
    RANKS = "ranks"


def main(
    only: Annotated[list[Part] | None, typer.Option(help="Run one part. Repeat it for more.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Table 3 at the paper's size. It takes days.")] = False,
) -> None:
    parts: dict[Part, Callable[[], None]] = {
        Part.SABLE: paper_regression.main,
        Part.SPEED: paper_speed.main,
        Part.RANKS: partial(paper_ranks.main, paper_ranks.FULL if full else paper_ranks.REDUCED),
    }
    for part in only or parts:
        parts[part]()


if __name__ == "__main__":
    typer.run(main)
