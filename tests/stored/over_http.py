"""A service as its users see it, but with the clock and the worker in the test's hands.

Only this file reaches into the service. All else here that makes or checks a set of situations goes through HTTP.
"""

from contextlib import closing, contextmanager
from dataclasses import replace

from fastapi.testclient import TestClient

from tests.support.api import ok
from tests.support.bench import Bench
from tests.support.feeds import labelled
from trimtab_service.api.app import create_app
from trimtab_service.core.advance import retention
from trimtab_service.core.advance.commit import record_failure
from trimtab_service.core.service import Service
from trimtab_service.core.upgrade.starting import start_upgrades
from trimtab_service.settings import Settings

HISTORIES = ("predictions", "labels", "versions", "adaptations", "drift", "audit")


def secret(key):
    return f"{key}-opens-only-these-test-files"


class Site:
    def __init__(self, service, now):
        self.now = now
        self.service = replace(service, now=lambda: self.now)
        # The client is never entered, so the application starts no worker of its own.
        self.http = TestClient(create_app(self.service), "http://localhost", headers={"X-API-Key": secret("kept")})

    def tidy(self):
        retention.tidy_due(self.service)


@contextmanager
def opened(now, **settings):
    """`now` is in microseconds. On the real clock, stored data would one day be past its retention."""
    with closing(Service.open(Settings(**settings))) as service:
        site = Site(service, now)
        start_upgrades(site.service)
        yield site


class Model:
    def __init__(self, site, name):
        self.site, self.name = site, name

    def send(self, method, route="", body=None, **query):
        path = route if route.startswith("/v1/") else f"/v1/models/{self.name}{route}"
        return self.site.http.request(method, path, json=body, params=query)

    def get(self, route="", **query):
        return ok(self.send("GET", route, **query))

    def post(self, route, **body):
        return ok(self.send("POST", route, body))

    def work(self):
        """For every model on its feed."""
        if feed := Bench(self.site.service, name=self.name).work()["feed"]["name"]:
            for name in self.get(f"/v1/feeds/{feed}")["models"]:
                Bench(self.site.service, name=name).work()

    def crash(self):
        model_id = Bench(self.site.service, name=self.name).id
        record_failure(self.site.service, model_id, "The process that adapts ended with code -9.", crashed=True)

    def configure(self, config, route=""):
        ok(self.send("PUT", route, config))
        self.work()

    def change(self, route, **body):
        self.post(route, reason="A test", **body)
        self.work()

    def label(self, *rows):
        self.post("/labels", rows=rows)
        self.work()

    def feed(self, rows, labels=None, size=50):
        rows = rows if labels is None else labelled(rows, labels)
        for start in range(0, len(rows), size):
            self.post("/batches", rows=rows[start : start + size])
            self.work()

    def listed(self, history, **query):
        return self.get(f"/{history}", limit=100_000, **query)[history]
