"""The experiments of Das et al., on the point-wise drift adapter itself: it sees a whole batch before it answers."""

from typing import Literal

import numpy as np

from benchmarks.common import data_set, print_table
from trimtab.base.arrays import Floats, Ints
from trimtab.label_free.pointwise import ClassGaussians, adapt

STEPS: tuple[Literal["literal", "capped"], ...] = ("literal", "capped")
TABLE_2 = {"MG_2C_2D": 92.20, "UG_2C_2D": 96.08, "FG_2C_2D": 92.03}


def one_step_errors(seed: int) -> list[float]:
    """Error % of the unadapted model and of each step, after class 1 moves from (-1, -1) to (-2, -2)."""
    random = np.random.default_rng(seed)

    def draw(rows: int, centre: float) -> tuple[Floats, Ints]:
        y = (random.random(rows) < 0.7).astype(np.int64)
        return random.normal(size=(rows, 2)) + np.where(y, centre, 1.0)[:, None], y

    model = ClassGaussians.fit(*draw(10_000, -1.0), 2)
    x, y = draw(1_000, -2.0)
    answers = [model.predict(x), *(adapt(model, x, step) for step in STEPS)]
    return [100 * float(np.mean(probabilities.argmax(axis=1) != y)) for probabilities in answers]


def one_step() -> None:
    errors = np.array([one_step_errors(seed) for seed in range(200)]).T
    published = {"Unadapted": "4.10", "Literal step": "3.10", "Capped step": ""}
    print_table(
        "One drift step, 200 seeds: error %",
        ["", "Published", "Mean", "Standard deviation"],
        ([*row, f"{e.mean():.2f}", f"{e.std():.2f}"] for row, e in zip(published.items(), errors, strict=True)),
    )


def stream_accuracy(x: Floats, y: Ints, late_labels: bool, batch: int = 1_000) -> float:
    """Accuracy % after the first batch. Each batch starts from the one before: from its true labels, or its own."""
    model, right = ClassGaussians.fit(x[:batch], y[:batch], int(y.max()) + 1), 0
    for first in range(batch, len(x), batch):
        rows, truth = x[first : first + batch], y[first : first + batch]
        said = adapt(model, rows, "literal").argmax(axis=1)
        right += int((said == truth).sum())
        model = model.refit(rows, truth if late_labels else said)
    return 100 * right / (len(x) - batch)


def table_2() -> None:
    def row(name: str) -> list[str]:
        x, labels = data_set(f"unlabelled/{name}")
        y = np.unique(labels, return_inverse=True)[1]
        scores = TABLE_2[name], stream_accuracy(x, y, late_labels=True), stream_accuracy(x, y, late_labels=False)
        return [name, *(f"{score:.2f}" for score in scores)]

    header = ["Stream", "Published", "True labels one batch late", "No further labels"]
    print_table("Table 2, literal step, batches of 1,000: accuracy %", header, map(row, TABLE_2))
