"""How well a soft sensor answers while one of its tags has failed.

Usage: python -m benchmarks.sensor_faults [own] [held] [noisy] [more] [sets]
The first three choose the row rates; all by default. `more` also fails the second strongest tag, and both at earlier
times. `sets` gives each data set's figures too.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.common import data_file, print_table
from benchmarks.trust import FAULTS, half_widths, marked, rates, start, values
from benchmarks.trust_plants import Life, Plant, public
from trimtab import Table, backtest
from trimtab.inputs.model import SCATTER, SPREAD

SETS = ("debutanizer", "sulfur", "gas_turbine_nox", "gas_turbine_co", "tennessee_eastman")
ROWS, FAULT_GAPS, UNSCORED_GAPS = 3000, 50, 2
KINDS = {
    "stuck": FAULTS["stuck"],
    "zero": FAULTS["zero"],
    "ten sd low": lambda readings, spread: readings - 10 * spread,
    "missing": FAULTS["missing"],
    "step of 3 sd": FAULTS["step of 3 sd"],
    "ramp to 4 sd": FAULTS["ramp to 4 sd"],
}
DEAD = ("stuck", "zero", "missing")
REPLACEABLE = 0.3
"""The other tags can replace one if they leave at most this share of its standard deviation."""


class Outcome(NamedTuple):
    ratio: float
    """MAE over the run without the fault; for no fault, over the model that takes all readings as they come."""
    rows: int
    ok: int
    covered: int
    """Of the rows that are ok."""
    named: int
    replaceable: bool


def outcome(life: Life, first: int, reference: float | None, tag: int = 0, replaceable: bool = False) -> Outcome:
    plant = life.plant
    scored = slice(UNSCORED_GAPS * plant.gap, None)
    errors = np.abs(life.column(values) - plant.y[first : life.state.last_row + 1])[scored]
    ok = life.column(marked)[scored] == 0
    named = [plant.tags[tag] in without for block in life.issued for without in block.without()][scored]
    covered = ok & (errors <= life.column(half_widths)[scored])
    return Outcome(errors.mean() / (reference or 1), len(ok), ok.sum(), covered.sum(), sum(named), replaceable)


def forks(plant: Plant, more: bool) -> list[tuple[Life, Life]]:
    """The model just before each fault, and the same one that takes all readings as they come."""
    ours, plain, span = start(plant), start(plant, judged=False), FAULT_GAPS * plant.gap
    firsts = [len(plant.x) - span * back for back in ((3, 2, 1) if more else (1,))]
    rows = [first // plant.gap * plant.gap + plant.delay - plant.gap for first in firsts]
    return [(ours.run(row).fork(plant), plain.run(row).fork(plant)) for row in rows]


def cases(fork: Life, plain: Life, labelled: bool, more: bool) -> Iterator[tuple[str, Outcome]]:
    plant, first, known = fork.plant, fork.state.last_row + 1, fork.state.predictor.inputs
    assert known is not None and known.sensitivity is not None
    stop = first + FAULT_GAPS * plant.gap
    healthy = outcome(fork.fork(plant).run(stop, labelled), first, None)
    unmended = outcome(plain.fork(plant).run(stop, labelled), first, None)
    yield "none", healthy._replace(ratio=healthy.ratio / unmended.ratio)
    for tag in np.argsort(-known.sensitivity.gains * known.model.table[SPREAD])[: 1 + more].tolist():
        for kind, fault in KINDS.items():
            x = plant.x[:stop].copy()
            x[first:, tag] = fault(x[first:, tag], float(np.nanstd(x[:first, tag])))
            life = fork.fork(replace(plant, x=x)).run(stop, labelled)
            yield kind, outcome(life, first, healthy.ratio, tag, known.model.table[SCATTER, tag] <= REPLACEABLE)


def geometric(outcomes: Sequence[Outcome]) -> float:
    return float(np.exp(np.mean(np.log([one.ratio for one in outcomes]))))


def share(outcomes: Sequence[Outcome], part: str, whole: str) -> float:
    total = sum(getattr(one, whole) for one in outcomes)
    return 100 * sum(getattr(one, part) for one in outcomes) / total if total else np.nan


def report(title: str, found: dict[str, dict[str, list[Outcome]]]) -> None:
    lines = []
    for kind, by_set in found.items():
        every = [one for outcomes in by_set.values() for one in outcomes]
        worst = max(map(geometric, by_set.values()))
        figures = (share(every, *pair) for pair in (("ok", "rows"), ("covered", "ok"), ("named", "rows")))
        lines.append((kind, f"{geometric(every):.2f}", f"{worst:.2f}", *(f"{figure:.0f}" for figure in figures)))
    print_table(title, ("Fault", "MAE ratio", "Worst set", "Rows ok %", "Of those, covered %", "In `without` %"), lines)
    coverage = (share([one for kind in KINDS for one in found[kind][name]], "covered", "ok") for name in SETS)
    print("\nCoverage of ok rows during faults, by set:", ", ".join(f"{figure:.0f}%" for figure in coverage))
    spared = [one for kind in DEAD for outcomes in found[kind].values() for one in outcomes if one.replaceable]
    print(f"Rows ok with a dead tag that the others can replace: {share(spared, 'ok', 'rows'):.1f}%")
    if "sets" in sys.argv:
        cell = "{:.2f}, {:.0f}, {:.0f}".format
        lines = [
            (
                kind,
                *(cell(geometric(one), share(one, "ok", "rows"), share(one, "covered", "ok")) for one in by.values()),
            )
            for kind, by in found.items()
        ]
        print_table("MAE ratio, rows ok %, covered %", ("Fault", *SETS), lines)


def dead_tag() -> None:
    """A made-up plant whose PI310 reads 0 for good from row 500."""
    frame = pl.read_csv(data_file("regression/debutanizer").with_name("dead_tag.csv")).drop("Time")

    def error(tags: list[str]) -> float:
        table = Table(tuple(tags), frame[tags].to_numpy(order="c"), targets=frame["target"].to_list())
        return backtest({"task": "regression"}, table, label_every=4, label_delay=1).loss

    tags = frame.drop("target").columns
    with_it, without = error(tags), error([tag for tag in tags if tag != "PI310"])
    print(f"\ndead_tag.csv: MAE {with_it:.2f}, and {without:.2f} without the tag: {with_it / without:.2f}")


def main(more: bool) -> None:
    for rate in rates():
        lives = {name: forks(public(name, rate, ROWS), more) for name in SETS}
        for labelled in (False, True):
            found: dict[str, dict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
            for name, pairs in lives.items():
                for kind, one in (case for pair in pairs for case in cases(*pair, labelled, more)):
                    found[kind][name].append(one)
            report(f"Rate: {rate}; labs {'go on' if labelled else 'stop'}", found)
    dead_tag()


if __name__ == "__main__":
    main("more" in sys.argv)
