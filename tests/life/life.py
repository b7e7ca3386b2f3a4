"""Some days of a unit with several models, real connectors, and mishaps drawn from a seed."""

from contextlib import closing, suppress

import numpy as np

from tests.connectors.rig import Rig
from tests.life.plant import ROWS_A_DAY, SAMPLED_ROWS, TAGS, Historian, Lab, Plant, time_of
from trimtab_service.client import ServiceError
from trimtab_service.core.queries.feeds import feed_history
from trimtab_service.core.service import Service
from trimtab_service.settings import Settings

QUIET_DAYS = 5
MODELS = {
    "q": {"target": "Q", "feed": "unit"},
    "r": {"target": "R", "feed": "unit", "algorithm": "steady"},
    "victim": {"target": "Q", "feed": "unit"},
    # The same as q, on a feed where nothing is done to any model.
    "alone": {"target": "Q", "feed": "twin"},
}
_SQL = {"kind": "sql", "database": "sqlite:///plant.db"}
_QUERY = "select * from history where timestamp > :since order by 1"


class Life:
    def __init__(self, server, folder, seed, days):
        self.random, self.days, self.story = np.random.default_rng(seed), QUIET_DAYS + days, []
        self.server, self.rig, self.plant = server, Rig(server, folder, "q"), Plant(self.random, QUIET_DAYS + days + 1)
        self.client, self.issued = self.rig.client, {name: {} for name in MODELS}
        self.historian, self.lab = Historian(self.rig, self.plant), Lab(folder / "lab", self.plant)
        self._restore, self._lab_is_back = None, 0
        for feed in ("unit", "twin"):
            self.client.configure_feed(feed, {"input": {"interval": "10m"}})
        for name in MODELS:
            self._configure(name)
        kinds = {"history": _SQL | {"query": _QUERY, "overlap": "3d"}}
        kinds["lab"] = {"kind": "folder", "path": "lab", "labels": True, "settle": "0s"}
        sources = [
            each | {"name": f"{name}-{feed}", "feed": feed} for feed in ("unit", "twin") for name, each in kinds.items()
        ]
        self.rig.write(sources, [_SQL | {"name": f"out-{name}", "model": name} for name in MODELS])

    def live(self):
        for day in range(self.days + 1):
            self.first = day * ROWS_A_DAY
            self.rows = [*self.historian.buffered, *range(self.first, self.first + ROWS_A_DAY)]
            self.historian.buffered = []
            self.samples = [self.first + row for row in SAMPLED_ROWS if self.first >= self._lab_is_back]
            self.lines = [self.lab.line(row, analysis) for row in self.samples for analysis in "QR"]
            for mishap in self.random.choice(MISHAPS, 3, replace=False) if QUIET_DAYS <= day < self.days else ():
                self.story.append(f"day {day}: {mishap.__name__}")
                mishap(self)
            self.historian.store(self.rows)
            if self.lines:
                self.lab.drop([self.lines[at] for at in self.random.permutation(len(self.lines))])
            if day >= QUIET_DAYS - 1:
                self._deliver()

    def _deliver(self):
        self.rig.catch_up()
        for name in MODELS:
            assert self.client.status(name, wait=60)["error"] is None
        self.rig.catch_up()
        for name, issued in self.issued.items():
            for prediction in self.client.predictions(name):
                issued.setdefault(prediction["timestamp"], prediction)

    def _configure(self, name, **more):
        self.client.configure(name, {"task": "regression", **MODELS[name], **more})

    def stored_readings(self):
        with closing(Service.open(Settings(**self.server.settings), migrate=False)) as service:
            table = feed_history(service, "unit", 10**7).table
        return table.values[:, [table.tags.index(tag) for tag in TAGS]]

    def labels(self, name):
        listed = self.client.request("GET", name, "/labels", limit=100_000)["labels"]
        return [each for each in listed if each["outcome"] in ("learned", "held")]

    def _earlier_sample(self):
        times = {time for analysis, time in self.lab.final if analysis == "Q"}
        return int(self.random.choice([row for row in range(self.first) if time_of(row) in times][-20:]))

    def an_old_lab_file_comes_again(self):
        self.lab.drop(self.lab.sent[self.random.integers(len(self.lab.sent))])

    def a_sample_is_retested(self):
        row = self._earlier_sample()
        value = round(self.plant.results["Q"].item(row) + self.random.normal(0, 0.1), 2)
        self.lines.append(self.lab.line(row, "Q", value, reported=self.first + 30))

    def results_are_preliminary_at_first(self):
        self.lines += [self.lab.line(row, "Q", 9.0, "Preliminary", reported=row + 3) for row in self.samples[:3]]

    def other_analyses_come_along(self):
        self.lines += [self.lab.line(row, "Sulfur", 9.0) for row in self.samples]

    def the_lab_goes_quiet(self):
        self._lab_is_back = self.first + 3 * ROWS_A_DAY

    def the_collector_sends_six_hours_a_day_late(self):
        start = self.first + int(self.random.integers(10, 90))
        self.historian.buffered = list(range(start, start + 36))
        self.rows = [row for row in self.rows if row not in self.historian.buffered]

    def a_transmitter_dies(self):
        start, tag = self.first + int(self.random.integers(100)), self.random.integers(len(TAGS))
        readings = self.plant.readings[start : self.first + ROWS_A_DAY, tag]
        readings[:] = self.random.choice([0, np.nan, readings[0]])

    def a_transmitter_shifts(self):
        self.plant.readings[self.first + 40 : self.first + ROWS_A_DAY, self.random.integers(3)] += 8

    def a_backup_is_made_or_restored(self):
        if self._restore is None:
            (self.rig.folder / "backup.db").unlink(missing_ok=True)
            self._restore = self.rig.backed_up()
        else:
            self._restore = self._restore()

    def the_service_is_killed(self):
        if self.random.random() < 0.3:
            self.server.kill()
            self.server.start()
            self.server.wait_until_ready()

    def the_connector_loses_its_state(self):
        for file in self.rig.folder.glob("*-state/state.db*"):
            file.unlink()

    def a_model_is_deleted_and_brought_back(self):
        self.client.delete_model("victim")
        self.client.undelete_model("victim", "A mistake")

    def a_model_is_deleted_and_made_again(self):
        self.client.delete_model("victim")
        self._configure("victim")

    def a_model_gets_wrong_settings(self):
        wrong = [{"features": ["plant.TI1", "FI1"]}, {"features": ["TI1", "Fl1"]}, {"labels": {"analysis": "R"}}, {}]
        self._configure("victim", **{"features": TAGS, **wrong[self.random.integers(len(wrong))]})

    def a_model_is_rolled_back(self):
        with suppress(ServiceError):
            self.client.request("POST", "victim", "/rollback", {"reason": "A worry"})


MISHAPS = [each for name, each in vars(Life).items() if name.startswith(("a_", "an_", "the_", "results_", "other_"))]
