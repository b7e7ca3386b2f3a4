"""A plant with a known truth, a historian that is a SQL table, and a lab that drops files."""

import numpy as np
from scipy.signal import lfilter

from tests.connectors.rig import stamp

TAGS = ("TI1", "TI2", "TI3", "FI1", "FI2")
MINUTES, ROWS_A_DAY, SAMPLED_ROWS, LAB_NOISE = 10, 144, range(5, 120, 16), 0.2
_HEADER = "Sample No,Sampled At,Reported At,Analysis,Result,Status"


def time_of(row):
    return stamp(MINUTES * row)


class Plant:
    def __init__(self, random, days):
        rows = days * ROWS_A_DAY
        heat, flow = lfilter([0.3], [1, -0.95], random.normal(size=(2, rows)))
        fouling = np.cumsum(random.normal(0, 0.005, rows))
        readings = np.column_stack([150 + 2 * heat, 160 + 3 * heat, 140 + heat, 40 + flow, 41 + flow])
        self.readings = (readings + 0.05 * random.normal(size=readings.shape)).round(3)
        truth = {"Q": 50 + 2 * heat - flow + fouling, "R": 20 + flow}
        self.results = {name: (values + random.normal(0, LAB_NOISE, rows)).round(2) for name, values in truth.items()}
        """What the lab would find in each row."""


class Historian:
    def __init__(self, rig, plant):
        self._rig, self._plant, self.buffered = rig, plant, []
        rig.sql(f"create table history (timestamp, {', '.join(TAGS)})")

    def store(self, rows):
        cells = [(time_of(row), *(None if x != x else x for x in self._plant.readings[row].tolist())) for row in rows]
        self._rig.sql(f"insert into history values (?{', ?' * len(TAGS)})", cells)


class Lab:
    """It numbers its samples afresh each day."""

    def __init__(self, folder, plant):
        self._folder, self._plant, self.sent, self.final = folder, plant, [], {}
        folder.mkdir()

    def line(self, row, analysis, value=None, status="Final", reported=None):
        value = self._plant.results[analysis].item(row) if value is None else value
        if status == "Final" and analysis in self._plant.results:
            self.final[analysis, time_of(row)] = value
        number = SAMPLED_ROWS.index(row % ROWS_A_DAY) + 1
        return f"{number},{time_of(row)},{time_of(reported or row + 12)},{analysis},{value},{status}"

    def drop(self, lines):
        self.sent.append(lines)
        (self._folder / f"{len(self.sent):04}.csv").write_text("\n".join([_HEADER, *lines, ""]))
