"""A comparison's critical-difference diagram, alone as SVG or in a self-contained page."""

from dataclasses import dataclass

from trimtab_service.reports.comparison_words import Summary, conclusions, label, sheets
from trimtab_service.reports.rendering import render

PLOT_TEMPLATES = {".html": "comparison.html", ".svg": "ranks.svg"}
_AXIS_WIDTH, _AXIS_Y = 480, 84
_BAR_GAP, _ROW_GAP, _LETTER_WIDTH = 9, 22, 7.6


@dataclass(frozen=True, kw_only=True)
class Hanger:
    """A method's line, from its mean rank down and out to its name."""

    name: str
    kind: str
    x: float
    y: int
    on_left: bool


@dataclass(frozen=True, kw_only=True)
class Diagram:
    width: int
    height: int
    left: int
    right: int
    axis_y: int
    critical_end: float
    ticks: dict[int, float]
    hangers: list[Hanger]
    bars: list[tuple[float, float, int]]
    """From, to and height. Each joins methods that the tests cannot tell apart."""


def comparison_plot(summary: Summary, suffix: str) -> str:
    values = {"diagram": _diagram(summary), "conclusions": conclusions(summary), "sheets": sheets(summary)}
    return render(PLOT_TEMPLATES[suffix], summary=summary, **values)


def _diagram(summary: Summary) -> Diagram:
    ranks, groups = summary["mean_ranks"], summary["nemenyi"]["groups"]
    names = {method: f"{label(summary, method)} · {rank:.2f}" for method, rank in ranks.items()}
    left = round(40 + _LETTER_WIDTH * max(map(len, names.values())))
    right, on_left = left + _AXIS_WIDTH, (len(ranks) + 1) // 2
    first_row = _AXIS_Y + 30 + _BAR_GAP * len(groups)

    def at(rank: float) -> float:
        return round(left + _AXIS_WIDTH * (rank - 1) / (len(ranks) - 1), 1)

    return Diagram(
        width=right + left,
        height=first_row + _ROW_GAP * on_left + 34,
        left=left,
        right=right,
        axis_y=_AXIS_Y,
        critical_end=min(at(1 + summary["nemenyi"]["critical_difference"]), right),
        ticks={tick: at(tick) for tick in range(1, len(ranks) + 1, 1 + len(ranks) // 20)},
        hangers=[
            Hanger(
                name=names[method],
                kind=summary["methods"][method]["kind"],
                x=at(rank),
                y=first_row + _ROW_GAP * min(place, len(ranks) - 1 - place),
                on_left=place < on_left,
            )
            for place, (method, rank) in enumerate(ranks.items())
        ],
        bars=[
            (at(ranks[group[0]]), at(ranks[group[-1]]), _AXIS_Y + 14 + _BAR_GAP * row)
            for row, group in enumerate(groups)
        ],
    )
