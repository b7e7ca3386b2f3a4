"""One model of a running server, over plain HTTP."""

import itertools

from tests.support.feeds import labelled

_numbers = itertools.count()


def ok(reply):
    assert reply.is_success, reply.text
    return reply.json()


def refusal(reply, status):
    """The problem document's `detail`."""
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    assert reply.json()["status"] == status
    return reply.json()["detail"]


class Remote:
    def __init__(self, server, config=None, name=None):
        self.http, self.name = server.http, name or f"model-{next(_numbers)}"
        self.path = f"/v1/models/{self.name}"
        self.stream_url = f"ws://127.0.0.1:{server.port}{self.path}/stream"
        if config is not None:
            ok(self.http.put(self.path, json=config))

    def get(self, route="", **query):
        return self.http.get(self.path + route, params=query)

    def post(self, route, body=None, **options):
        return self.http.post(self.path + route, json=body, **options)

    def settle(self):
        status = ok(self.get(wait=80))
        assert (status["pending"], status["error"]) == (0, None)
        return status

    def predict(self, rows):
        return ok(self.post("/batches", {"rows": rows}))["predictions"]

    def teach(self, rows, labels, size=50):
        issued, both = [], labelled(rows, labels)
        for start in range(0, len(rows), size):
            issued += self.predict(both[start : start + size])
            self.settle()
        return issued
