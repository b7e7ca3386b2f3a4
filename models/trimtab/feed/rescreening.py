"""Screening rows again, after late readings have changed them."""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.base.arrays import Bools, Ints
from trimtab.base.config import ModelConfig, micros
from trimtab.base.errors import Warnings
from trimtab.base.readings import HELD, Table
from trimtab.base.rows import Rows, Status, Statuses
from trimtab.feed.intake import Intake, afresh, take_in
from trimtab.feed.late import differing, overlaid

_LEAST_ROWS_AROUND = 600


def reach(config: ModelConfig, spacing: int) -> int:
    """How far before and after a row the screening looks, in time."""
    return max(_LEAST_ROWS_AROUND, config.input.frozen_after or 0) * spacing + micros(config.input.settle)


@dataclass(frozen=True)
class Rescreened:
    intake: Intake
    rows: Rows
    """All those within reach, as they are screened now."""
    former_status: Statuses
    """How the same screening finds them without the late readings."""
    cells: Bools
    """Those that have changed."""
    blanked: Bools
    """The readings that are impossible."""
    touched: Bools
    """The rows that have changed, or whose status may have."""

    def status(self, at: Ints, logged: Statuses) -> Statuses:
        """For some of the rows. The status that was logged stands, unless the late readings speak against it.

        It may rest on settings that have changed since, or on a shutdown that began before these rows.
        """
        former, now = self.former_status[at], self.rows.status[at]
        is_revised = (former != now) | ((logged == Status.STALE) & self.touched[at])
        return np.where(is_revised & ((logged != Status.NOT_RUNNING) | (former == logged)), now, logged)


def without(around: Table, low: int, high: int) -> tuple[Table, Table]:
    """The arguments of `rescreen` where the former readings are not known: a span is taken to have had none."""
    assert around.times is not None
    span = around.take(np.flatnonzero((around.times >= low) & (around.times <= high)))
    blank = replace(span, values=np.full_like(span.values, np.nan), ages=np.full_like(span.cell_ages, HELD))
    return overlaid(around, blank), span


def rescreen(intake: Intake, around: Table, amended: Table, config: ModelConfig) -> Rescreened:
    """`around` are the rows within `reach` of the amended ones, in time order and as they were before."""
    table = overlaid(around, amended)
    was, former = take_in(afresh(intake), around, 0, config, Warnings())
    now, rows = take_in(afresh(intake), table, 0, config, Warnings())
    intake = replace(intake, offsets=now.offsets)
    if now.newest_time == intake.newest_time:
        # A `repr` makes NaN equal to itself.
        screening = intake.screening if repr(was.screening) == repr(now.screening) else now.screening
        running = min(intake.silences.running, now.silences.running)
        intake = replace(intake, screening=screening, silences=replace(intake.silences, running=running))
    cells = differing(around, table)
    return Rescreened(
        intake=intake,
        rows=rows,
        former_status=former.status,
        cells=cells,
        blanked=np.isnan(rows.values) != np.isnan(table.values),
        touched=cells.any(axis=1) | (former.status != rows.status) | (around.row_silences != table.row_silences),
    )
