"""A comparison's summary as tables and plain sentences, for the terminal and the page alike."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

Summary = Mapping[str, Any]

_VERDICTS = {"better": "better in most batches", "worse": "worse", "unclear": "no clear difference"}
# Below this many cases, Friedman's χ² is a rough approximation and has little power.
_FEW_CASES = 6


@dataclass(frozen=True)
class Sheet:
    title: str
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]
    best: int
    """The row to highlight."""


def label(summary: Summary, method: str) -> str:
    kind = summary["methods"][method]["kind"]
    return f"{method.replace('_', ' ')} (baseline)" if kind == "baseline" else method + "*" * (kind == "hindsight")


def sheets(summary: Summary) -> list[Sheet]:
    """One table for each file, then the ranking."""
    tables = [_file_sheet(summary, name) for name in summary["files"]]
    leader, ranks = _leader(summary), summary["mean_ranks"]
    rows: list[tuple[str, ...]] = [
        (label(summary, method), f"{rank:.2f}", "" if method == leader else _standing(summary, method, leader))
        for method, rank in ranks.items()
    ]
    title = f"Ranks over {_cases(summary)} (1 is best)"
    return [
        *tables,
        Sheet(title, ("Method", "Mean rank", f"Against {leader} (Nemenyi)"), rows, list(ranks).index(leader)),
    ]


def conclusions(summary: Summary) -> list[str]:
    friedman = summary["friedman"]
    test = f"Friedman's test over {_cases(summary)}, {_p(friedman['p_value'])}"
    if friedman["significant"]:
        gap = summary["nemenyi"]["critical_difference"]
        sentences = [
            f"The methods differ by more than chance ({test}). "
            f"Two of them clearly differ if their mean ranks are more than {gap:.2f} apart (Nemenyi's test).",
            _verdict(summary),
        ]
    else:
        sentences = [f"The ranks alone do not show that the methods differ ({test})."]
    if summary["ranked_over"] == "files":
        winners = Counter(file["best"] for file in summary["files"].values()).most_common()
        wins = ", ".join(f"{label(summary, method)} on {count}" for method, count in winners)
        sentences.append(f"The best usable method, file by file: {wins} of the {_cases(summary)}.")
    if summary["cases"] < _FEW_CASES:
        sentences.append(f"With only {_cases(summary)}, the ranks can show only very large differences.")
    if summary["ranked_over"] == "batches":
        sentences.append(
            "Neighbouring batches resemble each other, so treat a narrow result with care. "
            "Several files, from different periods, make a firmer test."
        )
    return [*sentences, key] if (key := _key(summary)) else sentences


def _key(summary: Summary) -> str:
    methods, notes = summary["methods"], []
    driven = [method["settings"] for name, method in methods.items() if ":" not in name]
    if algorithm := next((settings["algorithm"] for settings in driven if "strategy" in settings), None):
        notes.append(f"A strategy that names no algorithm drives {algorithm}.")
    if any(method["settings"].get("correction") for method in methods.values()):
        notes.append("+rc means with retrospective correction.")
    if any(method["kind"] == "hindsight" for method in methods.values()):
        notes.append("* marks a choice made in hindsight, which a live model cannot make.")
    return " ".join(notes)


def _verdict(summary: Summary) -> str:
    leader, methods = _leader(summary), summary["methods"]
    if methods[leader]["kind"] == "baseline":
        return f"No strategy that a live model can use ranks above {label(summary, leader)}."
    rivals = [name for name in summary["mean_ranks"] if name != leader and methods[name]["kind"] != "hindsight"]
    close = [label(summary, name) for name in rivals if _together(summary, name, leader)]
    settings = " ".join(f"--set {key}={value}" for key, value in methods[leader]["settings"].items())
    standing = f"but is not clearly ahead of {_listed(close)}" if close else "and is clearly ahead of the rest"
    return f"Of the methods that a live model can use, {leader} ranks first, {standing}. To use it: {settings}"


def _file_sheet(summary: Summary, name: str) -> Sheet:
    file, regression = summary["files"][name], summary["task"] == "regression"
    rows: list[tuple[str, ...]] = []
    for method, result in file["results"].items():
        test = result.get("wilcoxon")
        rows.append(
            (
                label(summary, method) + (f" ({result['mechanism']})" if "mechanism" in result else ""),
                f"{result['mae']:#.4g}".rstrip(".") if regression else f"{result['accuracy']:.1%}",
                f"{_VERDICTS[test['verdict']]} ({_p(test['p_value'])})" if test else "",
            )
        )
    header = ("Method", "MAE" if regression else "Accuracy", f"Against {file['best']} (Wilcoxon)")
    title = f"{name}: {file['rows_scored']:,} rows scored, in {_batches(file['batches'])}"
    return Sheet(title, header, rows, list(file["results"]).index(file["best"]))


def _leader(summary: Summary) -> str:
    return str(next(name for name in summary["mean_ranks"] if summary["methods"][name]["kind"] != "hindsight"))


def _together(summary: Summary, first: str, second: str) -> bool:
    return any(first in group and second in group for group in summary["nemenyi"]["groups"])


def _standing(summary: Summary, method: str, leader: str) -> str:
    if _together(summary, method, leader):
        return _VERDICTS["unclear"]
    return "better" if summary["mean_ranks"][method] < summary["mean_ranks"][leader] else "worse"


def _cases(summary: Summary) -> str:
    return _batches(summary["cases"]) if summary["ranked_over"] == "batches" else f"{summary['cases']} files"


def _batches(count: int) -> str:
    return "1 batch" if count == 1 else f"{count:,} batches"


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def _listed(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} or {last}" if first else last
