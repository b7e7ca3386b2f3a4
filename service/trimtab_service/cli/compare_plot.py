"""A comparison's critical-difference diagram, alone as SVG or in a self-contained page."""

from collections.abc import Callable, Mapping
from html import escape

from trimtab_service.cli.compare_words import Sheet, Summary, conclusions, label, sheets

_AXIS_WIDTH, _AXIS_Y = 480, 84
_BAR_GAP, _ROW_GAP, _LETTER_WIDTH = 9, 22, 7.6
_INK, _ACCENT = "#1f2933", "#0b6bcb"
_COLOURS = {"strategy": _INK, "hindsight": "#66727f", "baseline": "#a85400"}
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2933; background: #fff; max-width: 60rem; margin: 2rem auto;
       padding: 0 1rem }
svg { max-width: 100%; height: auto } h2 { font-size: 1.05rem; margin: 2rem 0 .4rem; overflow-wrap: anywhere }
table { border-collapse: collapse; width: 100%; max-width: 46rem; table-layout: fixed }
th, td { padding: .25rem .75rem; text-align: left; border-bottom: 1px solid #dde2e7; overflow-wrap: anywhere }
th:nth-child(2), td:nth-child(2) { text-align: right; width: 6rem; font-variant-numeric: tabular-nums }
.best { font-weight: 600; background: #eaf3fc }
"""


def diagram(summary: Summary) -> str:
    """Each method hangs from its mean rank, and a bar joins those that the tests cannot tell apart."""
    ranks, groups = summary["mean_ranks"], summary["nemenyi"]["groups"]
    names = {method: f"{label(summary, method)} · {rank:.2f}" for method, rank in ranks.items()}
    left = 40 + _LETTER_WIDTH * max(map(len, names.values()))
    right, on_left = left + _AXIS_WIDTH, (len(ranks) + 1) // 2
    first_row = _AXIS_Y + 30 + _BAR_GAP * len(groups)
    width, height = right + left, first_row + _ROW_GAP * on_left + 34

    def at(rank: float) -> float:
        return left + _AXIS_WIDTH * (rank - 1) / (len(ranks) - 1)

    gap = summary["nemenyi"]["critical_difference"]
    end = min(at(1 + gap), right)
    parts = [
        _text(left, 22, f"Critical difference {gap:.2f}" + " (longer than the axis)" * (end == right), "start"),
        _line(f"M{left:.0f} 30v10m0 -5H{end:.1f}m0 -5v10", _ACCENT, 1.5),
        _line(f"M{left:.0f} {_AXIS_Y}H{right:.0f}", _INK),
        _text(left - 16, _AXIS_Y - 12, "better", "end"),
        _text(right + 16, _AXIS_Y - 12, "worse", "start"),
    ]
    for tick in range(1, len(ranks) + 1, 1 + len(ranks) // 20):
        parts += [_line(f"M{at(tick):.1f} {_AXIS_Y}v-6", _INK), _text(at(tick), _AXIS_Y - 12, str(tick), "middle")]
    for place, (method, rank) in enumerate(ranks.items()):
        colour = _COLOURS[summary["methods"][method]["kind"]]
        row, edge, side = (place, left - 12, -1) if place < on_left else (len(ranks) - 1 - place, right + 12, 1)
        y = first_row + _ROW_GAP * row
        parts.append(_line(f"M{at(rank):.1f} {_AXIS_Y}V{y}H{edge:.0f}", colour))
        parts.append(_text(edge + 6 * side, y + 4, names[method], "start" if side > 0 else "end", colour))
    for row, group in enumerate(groups):
        y = _AXIS_Y + 14 + _BAR_GAP * row
        parts.append(_line(f"M{at(ranks[group[0]]) - 4:.1f} {y}H{at(ranks[group[-1]]) + 4:.1f}", _ACCENT, 4))
    caption = f"Mean rank. {summary['ranked_over'].capitalize()} ranked: {summary['cases']:,}. "
    parts.append(_text(width / 2, height - 14, caption + "A bar joins methods that do not clearly differ.", "middle"))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{width:.0f}" height="{height}" '
        f'viewBox="0 0 {width:.0f} {height}" font-family="system-ui, sans-serif" font-size="13">'
        '<title>Critical-difference diagram</title><rect width="100%" height="100%" fill="#fff"/>'
        f"{''.join(parts)}</svg>"
    )


def page(summary: Summary) -> str:
    words = "".join(f"<p>{escape(sentence)}</p>" for sentence in conclusions(summary))
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>Strategies compared</title><style>{_STYLE}</style><h1>Strategies compared</h1>"
        f"{diagram(summary)}{words}{''.join(map(_table, sheets(summary)))}</html>"
    )


PLOT_FORMATS: Mapping[str, Callable[[Summary], str]] = {".html": page, ".svg": diagram}


def _line(path: str, colour: str, width: float = 1) -> str:
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _text(x: float, y: float, words: str, anchor: str, colour: str = _INK) -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def _table(sheet: Sheet) -> str:
    def cells(tag: str, row: tuple[str, ...]) -> str:
        return "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)

    rows = "".join(
        ('<tr class="best">' if at == sheet.best else "<tr>") + f"{cells('td', row)}</tr>"
        for at, row in enumerate(sheet.rows)
    )
    return f"<h2>{escape(sheet.title)}</h2><table><tr>{cells('th', sheet.header)}</tr>{rows}</table>"
