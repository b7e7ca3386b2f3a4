"""Which of a lab's results are a model's: those of its analysis, from its sample point."""

from collections.abc import Iterable, Sequence

from trimtab.base.errors import InputError
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.names import folded, listed, shown, without_units


def choose_lines(analyses: Sequence[str], points: Sequence[str], context: Context, *, strict: bool) -> list[int]:
    """The places of this model's lines. A line's analysis or sample point is empty if it names none."""
    lines = list(range(len(analyses)))
    if context.config.labels.sample_point:
        lines = at_point(lines, points, context, strict=strict)
    if any(analyses):
        chosen = choose_analysis(filter(None, (analyses[line] for line in lines)), context, strict=strict)
        unnamed = sum(not analyses[line] for line in lines)
        context.warn("no_analysis", "Results that name no analysis were left out.", unnamed)
        lines = [line for line in lines if analyses[line] in chosen]
    return at_point(lines, points, context, strict=strict)


def choose_analysis(found: Iterable[str], context: Context, *, strict: bool) -> list[str]:
    """This model's analysis among those in a file, in each of its spellings.

    With `strict`, the file serves several models, so it may well hold nothing for this one.
    """
    found = list(dict.fromkeys(found))
    declared = context.config.labels.analysis
    wanted = folded(declared or context.target)
    meant = {name: folded(context.unaliased(name)) for name in found}
    named = [name for name in found if wanted in (meant[name], folded(name))]
    named = named or [name for name in found if wanted in without_units(meant[name]).split(" / ")]
    if not named and strict:
        return []
    if not named and declared:
        context.warn("no_analysis", f"There is no result for {declared!r} (`labels.analysis`), only {listed(found)}.")
        return []
    if len({meant[name] for name in named or found}) > 1:
        raise InputError(
            f"There are results for {listed(named or found)}. Set `labels.analysis` to this model's.",
            setting="labels.analysis",
        )
    if found and not named and context.target != "target":
        message = f"{shown(found[0])} is the only analysis, so it was taken as {context.target!r}."
        context.warn("only_analysis", f"{message} Set `labels.analysis` to confirm that.")
    return named or found


def at_point(lines: list[int], points: Sequence[str], context: Context, *, strict: bool) -> list[int]:
    found = {name.casefold(): name for name in dict.fromkeys(points[line] for line in lines) if name}
    declared = context.config.labels.sample_point
    if declared is None and len(found) > 1:
        raise InputError(
            f"There are samples from {listed(found.values())}. Set `labels.sample_point` to this model's.",
            setting="labels.sample_point",
        )
    if declared is None or not found:
        return lines
    wanted = folded(declared)
    if wanted not in found and not strict:
        message = f"There is no sample from {declared!r} (`labels.sample_point`), only {listed(found.values())}."
        context.warn("no_sample_point", message)
    return [line for line in lines if points[line].casefold() == wanted]
