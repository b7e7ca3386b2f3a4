"""The use cases on a real database, with the worker run by hand, so that a test decides the order of events."""

import itertools
from dataclasses import replace

import orjson

from tests.support.feeds import labelled, values
from trimtab_service.core import configure, label, polling, predict, status
from trimtab_service.core.advance.commit import commit
from trimtab_service.core.advance.compute import compute
from trimtab_service.core.model import Actor, look_up
from trimtab_service.core.spans import Span
from trimtab_service.storage.cache import MemoryCache, Recent

TESTER = Actor("tester", "a test")
_numbers = itertools.count()


def restarted(service):
    """The same database, with nothing in memory or in Redis."""
    return replace(service, cache=MemoryCache(2**24), loaded=Recent(2**26))


class Bench:
    def __init__(self, service, config=None, name=None):
        self.service, self.name = service, name or f"model-{next(_numbers)}"
        if config is not None:
            self.configure(config)

    @property
    def id(self):
        return look_up(self.service, self.name).id

    def do(self, use_case, *arguments):
        """An audited change, and the work that follows from it."""
        use_case(self.service, self.name, *arguments, TESTER)
        return self.work()

    def configure(self, config):
        return self.do(configure.put_model, config)

    def post(self, rows, **body):
        return predict.post_batch(self.service, self.name, orjson.dumps({"rows": rows, **body}))

    def label(self, *rows):
        return label.post_labels(self.service, self.name, orjson.dumps({"rows": rows}))

    def work(self):
        while outcome := compute(self.service, self.id):
            commit(self.service, outcome)
        return self.status()

    def teach(self, rows, labels, size=50):
        """Returns what was predicted on the way."""
        issued, both = [], labelled(rows, labels)
        for start in range(0, len(rows), size):
            issued += self.post(both[start : start + size])["predictions"]
            self.work()
        return issued

    def ask(self, rows):
        self.work()
        return values(self.post(rows)["predictions"])

    def status(self):
        return status.model_status(self.service, self.name)

    def labels(self, held=False):
        return label.list_labels(self.service, self.name, None, 100_000, Span(), held, False)["labels"]

    def predictions(self):
        return polling.predictions(self.service, self.name, None, 100_000, Span())["predictions"]

    def history(self, stream):
        return polling.history(self.service, self.name, stream, None, 100_000, Span(), (), False)[stream]

    def versions(self):
        return polling.versions(self.service, self.name, None, 100_000, False)["versions"]
