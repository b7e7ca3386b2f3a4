"""The use cases on a real database, with the worker run by hand, so that a test decides the order of events."""

import itertools
from dataclasses import replace

import orjson

from tests.support.feeds import labelled, values
from trimtab_service.api import posting
from trimtab_service.core.admin.feeds import put_feed
from trimtab_service.core.advance.commit import commit
from trimtab_service.core.advance.compute import compute
from trimtab_service.core.feeds.setup import Address
from trimtab_service.core.history.taking import take_waiting
from trimtab_service.core.log.journal import Actor, Expectation
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.log.spans import Span
from trimtab_service.core.models.configure import put_model
from trimtab_service.core.queries import comparison, feeds, histories, labels, predictions, status
from trimtab_service.core.warnings import handling
from trimtab_service.storage.cache import MemoryBudget, MemoryCache

TESTER = Actor("tester", "a test")
_numbers = itertools.count()


def restarted(service):
    """The same database, with nothing in memory or in Redis."""
    return replace(service, cache=MemoryCache(2**24), loaded=MemoryBudget(2**26))


def post_batch(service, address, body):
    accepted = posting.post_batch(service, address, body if isinstance(body, bytes) else orjson.dumps(body))
    return orjson.loads(b"".join(posting.batch_reply(accepted, address)))


class Bench:
    def __init__(self, service, config=None, name=None):
        self.service, self.name = service, name or f"model-{next(_numbers)}"
        if config is not None:
            self.configure(config)

    @property
    def id(self):
        return look_up(self.service, self.name).model.id

    def do(self, use_case, *arguments, **expects):
        """An audited change, and the work that follows from it."""
        self.plan = use_case(self.service, self.name, *arguments, replace(TESTER, expects=Expectation(**expects)))
        return self.work()

    def configure(self, config):
        return self.do(put_model, config)

    def post(self, rows, **body):
        return post_batch(self.service, Address("model", self.name), {"rows": rows, **body})

    def label(self, *rows):
        return posting.post_labels(self.service, self.name, orjson.dumps({"rows": rows}))

    def load(self, export, lab=b"", **options):
        return posting.post_history(self.service, self.name, export + lab, posting.HistoryOptions(len(lab), **options))

    def work(self):
        model_id = self.id
        while take_waiting(self.service):
            pass
        while outcome := compute(self.service, model_id):
            commit(self.service, outcome)
            handling.review(self.service, model_id)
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
        return labels.list_labels(self.service, self.name, None, 100_000, Span(), held, False)["labels"]

    def predictions(self):
        return predictions.predictions(self.service, self.name, None, 100_000, Span())["predictions"]

    def history(self, stream):
        return histories.history(self.service, self.name, stream, None, 100_000, Span(), (), False).events

    def versions(self):
        return histories.list_versions(self.service, self.name, None, 100_000, False)["versions"]

    def challengers(self):
        return comparison.list_challengers(self.service, self.name)


class FeedBench:
    def __init__(self, service, config=None, name=None):
        self.service, self.name, self.models = service, name or f"feed-{next(_numbers)}", []
        put_feed(service, self.name, config or {}, TESTER)

    def add(self, config):
        self.models.append(Bench(self.service, {**config, "feed": self.name}))
        return self.models[-1]

    def post(self, rows, **body):
        return post_batch(self.service, Address("feed", self.name), {"rows": rows, **body})

    def label(self, *rows):
        return posting.post_lab_file(self.service, self.name, orjson.dumps({"rows": rows}))

    def work(self):
        for model in self.models:
            model.work()

    def status(self):
        return feeds.feed_status(self.service, self.name)
