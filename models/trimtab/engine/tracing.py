"""From an answer to its trace, at once or when a label asks for it."""

import numpy as np

from trimtab.base.rows import Rows, Status
from trimtab.base.trace import ADAPTED, HALF_WIDTH, LOSS, SERVED, SUPERVISED, Trace
from trimtab.delays.bands import REACH
from trimtab.engine.answering import Answerer
from trimtab.engine.history import Histories
from trimtab.engine.predictor import Answer, Predictor, decide
from trimtab.inputs.rulings import troubles_of
from trimtab.label_free.adapted import Adapted

_PREDICTOR_BYTES = 2_000_000


def trace_of(reply: Answer, rows: Rows, shadow: Adapted | None, predictor: Predictor) -> Trace | None:
    """Of the rows that are fit to learn from. `shadow` is the label-free model, whether or not it serves."""
    if reply.mended is None or not (usable := rows.status[reply.answered] == Status.OK).any():
        return None
    answers = np.empty((len(reply.supervised), LOSS + 1))
    answers[:, SUPERVISED], answers[:, SERVED] = reply.supervised, reply.predictions.value[reply.answered]
    answers[:, HALF_WIDTH], answers[:, LOSS] = reply.half_width, reply.loss
    if shadow is None:
        answers[:, ADAPTED] = np.nan
    elif shadow is predictor.adapted:
        answers[:, ADAPTED] = answers[:, SERVED]
    else:
        answers[:, ADAPTED] = decide(shadow.predict(reply.inputs.x))
    trace = Trace(inputs=reply.inputs, answers=answers, members=reply.members, troubles=troubles_of(reply.mended))
    return trace if usable.all() else trace.take(np.flatnonzero(usable))


class Unpredicted:
    """A regressor's rows, with all that it takes to predict any of them as they would have been when they came."""

    def __init__(self, answerer: Answerer, predictor: Predictor, histories: Histories, rows: Rows) -> None:
        self._answerer, self._predictor, self._rows = answerer, predictor, rows
        # Labels mostly ask in the order of their rows, so each goes on from where the last one ended.
        self._start = self._reached = 0, histories

    def trace(self, first_row: int, last_row: int) -> Trace | None:
        start, stop = first_row - self._rows.first, last_row + 1 - self._rows.first
        passed, histories = self._reached if self._reached[0] <= start else self._start
        if passed < start:
            histories = self._answerer.skim(self._predictor, histories, self._rows.between(passed, start)).histories
        reply = self._answerer.answer(self._predictor, histories, rows := self._rows.between(start, stop))
        self._reached = stop, reply.histories
        return trace_of(reply, rows, None, self._predictor)

    def size(self, earlier: object) -> int:
        """About how many bytes it keeps alive, beyond those of an `earlier` one."""
        is_shared = isinstance(earlier, Unpredicted) and earlier._predictor is self._predictor
        return self._rows.values.nbytes + 8 * REACH * len(self._predictor.tags) + _PREDICTOR_BYTES * (not is_shared)
