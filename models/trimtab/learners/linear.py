"""Linear classifiers with one unit for each class, trained a row at a time."""

import math
from typing import ClassVar

import numpy as np

from trimtab.base.algorithm import Batch
from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.learners.learner import OneByOne, plain_labels, plain_rows, softmax

_HINGE_RATE = 1e-4
_HINGE_PENALTY = 1e-4
_INITIAL_SPREAD = 0.1


class LinearSvm(OneByOne[Floats]):
    """Stochastic gradient descent on the hinge loss, one class against the rest.

    A model is (classes, features + 1) coefficients, with the bias last.
    """

    hinge: ClassVar[bool] = True

    def new_unit(self, label: int, size: int) -> Floats:
        return np.zeros(size)

    def train(self, model: Floats | None, batch: Batch, repeats: Ints) -> Floats | None:
        return self.vote_and_train(model, batch, repeats)[1]

    def vote_and_train(self, model: Floats | None, batch: Batch, repeats: Ints) -> tuple[Ints, Floats | None]:
        size = batch.x.shape[1] + 1
        known = np.empty((0, size)) if model is None else model
        units = np.vstack([known, *(self.new_unit(label, size) for label in range(len(known), batch.classes))])
        scores = _descend(units, plain_rows(batch.x), plain_labels(batch), repeats, self.hinge)
        return scores.argmax(axis=1), units

    def probabilities(self, model: Floats, x: Floats, classes: int) -> Floats:
        shares = np.zeros((len(x), classes))
        shares[:, : len(model)] = softmax(np.einsum("rf,cf->rc", x, model[:, :-1]) + model[:, -1])
        return shares


class Perceptron(LinearSvm):
    """Sigmoid units, trained on the squared error with a learning rate of 1."""

    hinge: ClassVar[bool] = False

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def new_unit(self, label: int, size: int) -> Floats:
        return np.random.default_rng([self.seed, label]).uniform(-_INITIAL_SPREAD, _INITIAL_SPREAD, size)


@compiled
def _descend(units: Floats, x: Floats, y: Ints, repeats: Ints, hinge: bool) -> Floats:
    """Train `units` in place. Gives each row's scores from just before it was learned."""
    rows, tags = x.shape
    scores = np.empty((rows, len(units)))
    for row in range(rows):
        for label in range(len(units)):
            for showing in range(max(repeats[row], 1)):
                score = units[label, tags]
                for tag in range(tags):
                    score += units[label, tag] * x[row, tag]
                if showing == 0:
                    scores[row, label] = score
                if repeats[row] == 0:
                    break
                if hinge:
                    side = 1.0 if y[row] == label else -1.0
                    step, kept = _HINGE_RATE * side if side * score < 1 else 0.0, 1 - _HINGE_RATE * _HINGE_PENALTY
                else:
                    output = 1 / (1 + math.exp(-score))
                    step, kept = ((1.0 if y[row] == label else 0.0) - output) * output * (1 - output), 1.0
                for tag in range(tags):
                    units[label, tag] = kept * units[label, tag] + step * x[row, tag]
                units[label, tags] += step
    return scores
