"""Which of a lab's results may be a model's, going by its settings. `trimtab.labels.source` has the last word."""

from collections.abc import Iterable, Sequence

from trimtab.base.errors import InputError
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.names import folded, listed, without_units


def choose_lines(analyses: Sequence[str], points: Sequence[str], context: Context, *, strict: bool) -> dict[int, str]:
    """The places of this model's lines, each with its analysis. Either name is empty where a line has none."""
    lines = at_point(list(range(len(analyses))), points, context, strict=strict)
    if not any(analyses):
        return dict.fromkeys(lines, "")
    chosen = choose_analysis(filter(None, (analyses[line] for line in lines)), context, strict=strict)
    context.warn("no_analysis", "Results that name no analysis were left out.", sum(not analyses[at] for at in lines))
    return {line: chosen[analyses[line]] for line in lines if analyses[line] in chosen}


def choose_analysis(found: Iterable[str], context: Context, *, strict: bool) -> dict[str, str]:
    """Each spelling of this model's analysis in a file, with the name that the model knows it by.

    With `strict`, the file serves several models, so it may well hold nothing for this one.
    """
    meant = {name: folded(context.unaliased(name)) for name in dict.fromkeys(found)}
    declared = context.config.labels.analysis
    for wanted in (declared or context.target, *context.known_analyses):
        named = [name for name in meant if folded(wanted) in (meant[name], folded(name))]
        named = named or [name for name in meant if folded(wanted) in without_units(meant[name]).split(" / ")]
        if named:
            _require_one(named, meant)
            return dict.fromkeys(named, wanted)
    if not strict and declared:
        context.warn("no_analysis", f"There is no result for {declared!r} (`labels.analysis`), only {listed(meant)}.")
    if strict or declared:
        return {}
    _require_one(list(meant), meant)
    return {name: without_units(name) for name in meant}


def _require_one(names: list[str], meant: dict[str, str]) -> None:
    if len({meant[name] for name in names}) > 1:
        raise InputError(
            f"There are results for {listed(names)}. Set `labels.analysis` to this model's.", setting="labels.analysis"
        )


def at_point(lines: list[int], points: Sequence[str], context: Context, *, strict: bool) -> list[int]:
    found = {name.casefold(): name for name in dict.fromkeys(points[line] for line in lines) if name}
    declared = context.config.labels.sample_point
    if declared is None or not found:
        return lines
    wanted = folded(declared)
    if wanted not in found and not strict:
        message = f"There is no sample from {declared!r} (`labels.sample_point`), only {listed(found.values())}."
        context.warn("no_sample_point", message)
    return [line for line in lines if points[line].casefold() == wanted]
