"""What a backtest took, and what became of its lab results, in a plant engineer's words."""

from trimtab.evaluation.account import Account, Taken, meaning


def what_was_taken(rows: int, taken: Taken) -> str:
    """One line."""
    delay, every, batch, first = taken["label_delay"], taken["label_every"], taken["label_batch"], taken["label_first"]
    late = f"{_counted(delay, 'row')} late" if delay else "at the next row"
    parts = [f"Took {_counted(rows, 'row')} of {_counted(taken['tags'], 'tag')}."]
    if labels := taken["column_labels"]:
        held = "holds each value for many rows, so its changes " if taken["column_is_held"] else ""
        when = f"revealed {_counted(batch, 'row')} at a time{f', {late}' if delay else ''}" if batch else ""
        parts.append(
            f"The column {taken['target']!r} {held}gave {_counted(labels, 'label')}, {when or f'each known {late}'}."
        )
    if results := taken["lab_results"]:
        untimed = taken["without_result_time"]
        when = f"at its result time{f', and at least {late}' if delay else ''}"
        if untimed:
            when = f"{when}, or {late} for the {untimed:,} without one"
        if untimed == results:
            when = f"{late} for want of a result time"
        parts.append(f"The lab gave {_counted(results, 'result')}, each known {when}.")
    if first is not None or (every or 1) > 1:
        revealed = [f"the first {_counted(first, 'row')}"] if first is not None else []
        revealed += [f"one row in {every:,}"] if every else []
        parts.append(f"Only the labels of {' and then of '.join(revealed)} were revealed.")
    return " ".join([*parts, f"Scoring starts at row {taken['scored_from_row']:,}."])


def account_in_words(account: Account) -> list[str]:
    """A sentence, and then a line for each reason why a result was not scored."""
    lead = f"Results scored: {account['scored']:,} of {account['total']:,}."
    reasons = [f"{meaning(reason)} ({count:,})" for reason, count in account["not_scored"].items()]
    return [f"{lead} Each of the others:" if reasons else lead, *reasons]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
