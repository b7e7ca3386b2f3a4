"""The classifier bank as the engine sees it."""

from collections.abc import Sequence

import numpy as np

from trimtab.algorithms import banks
from trimtab.algorithms.classifier_bank.layout import MEMBERS
from trimtab.algorithms.classifier_bank.members import ClassifierModel
from trimtab.algorithms.classifier_bank.state import REFRESH_LABELS, ClassifierState, absorbed, retimed
from trimtab.algorithms.classifier_bank.timing import Timing, go_on_searching, start_search
from trimtab.base.adapter import Adapter, Examples, Forecast, Inputs, Learned
from trimtab.base.arrays import Ints, Singles
from trimtab.delays.response import Response


class ClassifierBank(Adapter[ClassifierState, ClassifierModel]):
    every_label = True
    min_rows = 10

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def learn(self, state: ClassifierState | None, examples: Examples) -> Learned[ClassifierState]:
        first, order = state is None, examples.inputs.rows.argsort(kind="stable")
        finder = start_search(examples) if state is None else go_on_searching(state.finder, examples)
        if state is None:
            state = ClassifierState.blank(np.median(Timing.of(finder).features(examples.inputs), axis=0), finder)
        features, y = _features(examples.inputs, state.model)[order], examples.y[order].astype(np.int64)
        rows, unseen = examples.inputs.rows[order], np.isnan(examples.predicted[order])
        classes = max(examples.classes, state.model.shares.shape[1])
        votes = np.zeros((len(y), len(MEMBERS), classes), np.uint8)
        if examples.members is not None:
            votes[:, :, : examples.members.shape[2]] = examples.members[order]

        start = self.min_rows if first else 0
        if first:
            state = absorbed(state, features[:start], y[:start], rows[:start], None, classes, self.seed)
        while start < len(y):
            part = slice(start, start + REFRESH_LABELS)
            if unseen[part].any():
                # These rows came before there was a model. Predicting them now lets history fill the scores.
                part = slice(start, start + min(REFRESH_LABELS, 1 + state.memory.seen // 2))
                missed = start + np.flatnonzero(unseen[part])
                rehearsed = state.model.predict(features[missed])[1]
                votes[missed] = np.pad(rehearsed, [(0, 0), (0, 0), (0, classes - rehearsed.shape[2])])
            state = absorbed(state, features[part], y[part], rows[part], votes[part], classes, self.seed)
            start = part.stop
        state = retimed(state, finder, self.seed)

        issued = len(y) - int(np.count_nonzero(unseen))
        loss = 1 - int(np.count_nonzero(examples.predicted == examples.y)) / issued if issued else None
        return Learned(state, banks.note(MEMBERS, state.scores.losses[0], first=first, learned=len(y), loss=loss))

    def model(self, state: ClassifierState) -> ClassifierModel:
        return state.model

    def predict(self, model: ClassifierModel, inputs: Inputs) -> Forecast:
        return Forecast(*model.predict(_features(inputs, model)))

    def members(self, model: ClassifierModel) -> Sequence[tuple[str, float]]:
        return banks.shares(MEMBERS, model.weights)

    def band_edges(self, model: ClassifierModel | None) -> Ints:
        return (Response() if model is None else model.timing.focus).edges

    def dead_time_rows(self, model: ClassifierModel) -> int:
        return model.timing.response.delay


def _features(inputs: Inputs, model: ClassifierModel) -> Singles:
    return (model.timing.features(inputs) - model.offsets).astype(np.float32)
