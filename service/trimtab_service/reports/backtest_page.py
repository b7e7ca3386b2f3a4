"""A backtest as one HTML file that needs nothing else. It carries the dashboard's own scripts, so both look alike."""

import base64
import re

from trimtab_service.dashboard.assets import PLOTLY, STATIC
from trimtab_service.reports.backtest import BacktestSeries
from trimtab_service.reports.rendering import render

_ENTRY = "report.js"
_IMPORT = re.compile(r'from "\./([\w-]+\.js)"')


def backtest_page(series: BacktestSeries | None, title: str) -> str:
    """Without `series`, it waits for a browser to put them in."""
    return render(
        "backtest.html",
        title=title,
        icon=_data_url("image/svg+xml", _source("icon.svg")),
        style=_source("style.css"),
        series=series,
        plotly=PLOTLY.read_text("utf-8"),
        modules=_modules(_ENTRY),
        entry=_ENTRY,
    )


def _source(name: str) -> str:
    return (STATIC / name).read_text("utf-8")


def _modules(entry: str) -> dict[str, str]:
    """A module and all that it imports, for an import map. A data URL has no folder, so they go by bare names."""
    found, wanted = dict[str, str](), [entry]
    while wanted:
        if (name := wanted.pop()) not in found:
            source = _source(name)
            found[name] = _data_url("text/javascript", _IMPORT.sub(r'from "\1"', source))
            wanted += _IMPORT.findall(source)
    return found


def _data_url(media_type: str, text: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(text.encode()).decode()}"
