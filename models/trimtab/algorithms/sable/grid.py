"""The loops behind a descriptor. An array of axes or points has a row for each latent score, then the target's."""

import math

import numpy as np

from trimtab.base.arrays import Floats, Ints, compiled


@compiled
def kernel_widths(points: Floats, factor: float, target_spread: float) -> Floats:
    """A multiple of each row's standard deviation, or of its usual size if it stands still."""
    count, size = points.shape
    widths = np.empty(count)
    for a in range(count):
        mean, squares = points[a].sum() / size, 0.0
        for i in range(size):
            squares += (points[a, i] - mean) ** 2
        spread = math.sqrt(squares / max(size - 1, 1))
        if not spread > 1e-12 * abs(mean):
            spread = target_spread if a == count - 1 else 1.0
        widths[a] = factor * spread
    return widths


@compiled
def span(points: Floats, widths: Floats, size: int) -> Floats:
    """Evenly spaced axes from the lowest point to the highest."""
    axes = np.empty((len(points), size))
    for a in range(len(points)):
        low = high = points[a, 0]
        for i in range(points.shape[1]):
            low, high = min(low, points[a, i]), max(high, points[a, i])
        if low == high:
            low, high = low - widths[a], high + widths[a]
        for g in range(size - 1):
            axes[a, g] = min(low + g * (high - low) / (size - 1), high)
        axes[a, -1] = high
    return axes


@compiled
def join(first: Floats, second: Floats) -> Floats:
    """The union of two sets of axes, thinned evenly back to their size."""
    size = first.shape[1]
    axes, union = np.empty_like(first), np.empty(2 * size)
    for a in range(len(first)):
        count = i = j = 0
        while i < size or j < size:
            left = first[a, i] if i < size else math.inf
            right = second[a, j] if j < size else math.inf
            union[count] = min(left, right)
            count += 1
            i += not right < left
            j += not left < right
        stride = count // size
        count //= stride
        excess, dropped = count - size, 0
        for place in range(count):
            if dropped < excess and place + 1 == int((dropped + 1) * count / excess + 0.5):
                dropped += 1
            else:
                axes[a, place - dropped] = union[place * stride]
    return axes


@compiled
def nearest(axes: Floats, points: Floats) -> tuple[Ints, Floats]:
    """The grid points nearest to `points`: their places on the axes, and their values."""
    cells, values = np.empty(points.shape, np.int64), np.empty(points.shape)
    for a in range(len(points)):
        for i in range(points.shape[1]):
            value, low, high = points[a, i], 0, axes.shape[1] - 1
            while high - low > 1:
                middle = (low + high) // 2
                if axes[a, middle] < value:
                    low = middle
                else:
                    high = middle
            cells[a, i] = low if value - axes[a, low] <= axes[a, high] - value else high
            values[a, i] = axes[a, cells[a, i]]
    return cells, values


@compiled
def read(tables: Floats, axes: Floats, points: Floats, beyond: float) -> Floats:
    """Each table at the grid point nearest to each point, times `beyond` if the point is off the grid."""
    cells, _ = nearest(axes, points)
    values = np.empty((len(tables), points.shape[1]))
    for a in range(len(tables)):
        for i in range(points.shape[1]):
            inside = axes[a, 0] <= points[a, i] <= axes[a, -1] and axes[-1, 0] <= points[-1, i] <= axes[-1, -1]
            values[a, i] = tables[a, cells[a, i], cells[-1, i]] * (1.0 if inside else beyond)
    return values


@compiled
def add_moved(tables: Floats, axes: Floats, old_tables: Floats, old_axes: Floats, share: float) -> None:
    """Add a share of the old tables, read at their nearest grid points and taken as 0 beyond their range."""
    cells, _ = nearest(old_axes, axes)
    first, stop = 0, axes.shape[1]
    while first < stop and axes[-1, first] < old_axes[-1, 0]:
        first += 1
    while first < stop and axes[-1, stop - 1] > old_axes[-1, -1]:
        stop -= 1
    columns = cells[-1, first:stop]
    for a in range(len(tables)):
        for u in range(axes.shape[1]):
            if old_axes[a, 0] <= axes[a, u] <= old_axes[a, -1]:
                line, old_line = tables[a, u, first:stop], old_tables[a, cells[a, u]]
                for z in range(len(line)):
                    line[z] += share * old_line[columns[z]]


@compiled
def log_kernels(places: Floats, points: Floats, widths: Floats) -> Floats:
    """(axes, places, points): the log of the normal density around each point."""
    logs = np.empty((len(points), places.shape[1], points.shape[1]))
    for a in range(len(points)):
        sharpness = 1 / widths[a]
        height = math.log(sharpness / math.sqrt(2 * math.pi))
        for g in range(places.shape[1]):
            for i in range(points.shape[1]):
                logs[a, g, i] = height - 0.5 * ((places[a, g] - points[a, i]) * sharpness) ** 2
    return logs
