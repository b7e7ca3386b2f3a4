"""Judging stored results anew, after a change in the settings or in what is known of the lab."""

from dataclasses import replace
from itertools import groupby
from operator import attrgetter

from trimtab.base.errors import Warnings
from trimtab.labels.outcomes import DISCARDED, FOREIGN, NOT_FINAL, OTHER_ANALYSIS
from trimtab.labels.source import LabSource
from trimtab.labels.statuses import is_final
from trimtab_service.core.labels.filing import filing_of
from trimtab_service.core.labels.taking import take_lines
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.storage import labels
from trimtab_service.storage.records import StoredLabel


def judge_again(locked: LockedModel) -> None:
    """The labels are joined to their rows anew, and lines that the settings now take are no longer set aside."""
    with filing_of(locked) as filing:
        filing.match_again()
    connection, model, author = locked.connection, locked.model, locked.author
    waiting = [line for why in (*FOREIGN, NOT_FINAL) for line in labels.by_place(connection, model.id, why, after=-1)]
    taken = sorted((line for line in waiting if _is_taken_now(line, locked)), key=attrgetter("id"))
    for (locked.author, _), together in groupby(taken, attrgetter("author", "arrived_at")):
        lines = list(together)
        with filing_of(locked) as filing:
            for line in lines:
                filing.outside.remove(line)
        with filing_of(locked) as filing:
            take_lines(filing, [line.result for line in lines], Warnings())
    locked.author = author


def _is_taken_now(line: StoredLabel, locked: LockedModel) -> bool:
    if line.set_aside_as == NOT_FINAL:
        return is_final(line.result.status, locked.config.labels)
    why = locked.model.stats.lab_source.why_foreign(line.result, locked.config)
    return line.set_aside_as is not None and why != line.set_aside_as


def set_aside_mistaken(locked: LockedModel, source: LabSource) -> None:
    """The labels of an analysis that was only taken for the model's, before the lab named the right one."""
    stats = locked.model.stats
    stored = labels.in_log(locked.connection, locked.model.id, stats.archived_through)
    mistaken = [
        label
        for label in stored
        if label.set_aside_as is None
        and any(source.why_foreign(stood.result, locked.config) == OTHER_ANALYSIS for stood in label.history)
    ]
    with filing_of(locked) as filing:
        index = filing.index([label.result for label in mistaken])
        for label in mistaken:
            verdict = DISCARDED if label.outcome == DISCARDED else OTHER_ANALYSIS
            filing.file(label.history, index.join(label.result), label, verdict).set_aside_as = OTHER_ANALYSIS
        # Its sample point and units say nothing of the right one's.
        filing.source = replace(source, sample_point=None, units=None)
