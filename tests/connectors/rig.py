"""A connector's file and a model of its own on a real service."""

import json
import sqlite3
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import orjson

from trimtab_service.client import Client
from trimtab_service.connectors.connector import Connector
from trimtab_service.connectors.file import load
from trimtab_service.core.admin import backups
from trimtab_service.core.service import Service
from trimtab_service.settings import Settings

START = datetime(2025, 4, 30, tzinfo=UTC)


def minute(number):
    return START + timedelta(minutes=number)


def stamp(number):
    return minute(number).isoformat().replace("+00:00", "Z")


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value, default=str)


class Rig:
    def __init__(self, server, folder, name):
        self.server, self.folder, self.name, self.file = server, folder, name, folder / "connect.toml"
        self.client, self.url = Client(server.url), server.url

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()

    def model(self, **settings):
        self.client.configure(self.name, {"task": "regression", **settings})

    def write(self, sources=(), sinks=(), **general):
        """Each entry belongs to this rig's model, unless it names another or a feed."""
        given = {"url": self.url, **general}
        for key, entries in (("sources", sources), ("sinks", sinks)):
            given[key] = [
                {"name": entry["kind"], **({} if "feed" in entry else {"model": self.name}), **entry}
                for entry in entries
            ]
        self.file.write_text("\n".join(f"{key} = {toml(value)}" for key, value in given.items()))

    def once(self):
        """The reports, by name."""
        with Connector(load(self.file), once=True) as connector:
            connector.run()
        return {report.name: report for report in connector.reports}

    def catch_up(self):
        reports = self.once()
        assert [report.failures for report in reports.values() if report.failures] == []
        return reports

    def check(self):
        with Connector(load(self.file), trial=True) as connector:
            return [(works, found) for _, works, found in connector.check()]

    @contextmanager
    def running(self):
        with Connector(load(self.file)) as connector:
            thread = threading.Thread(target=connector.run)
            thread.start()
            try:
                yield connector
            finally:
                connector.stop.set()
                thread.join()

    def predictions(self):
        return list(self.client.predictions(self.name))

    def counts(self):
        return self.client.status(self.name, wait=60)["counts"]

    def labels(self):
        return self.client.request("GET", self.name, "/labels")["labels"]

    def trained(self, rows=60, **settings):
        """A model that has learned target = A + B, from the minutes before START."""
        self.model(**settings)
        known = [{"A": row % 7, "B": row % 5, "target": row % 7 + row % 5} for row in range(rows)]
        self.client.predict(self.name, [{"timestamp": stamp(at - rows), **row} for at, row in enumerate(known)])
        self.client.status(self.name, wait=60)

    def backed_up(self):
        """Returns what restores the backup into the running service."""

        def run(use_case, *more):
            with closing(Service.open(Settings(**self.server.settings), migrate=False)) as service:
                use_case(service, self.folder / "backup.db", *more, lambda *_: None)

        run(backups.back_up)
        return lambda: run(backups.restore, True)

    def sql(self, statement, rows=None, file="plant.db"):
        with closing(sqlite3.connect(self.folder / file, timeout=30)) as connection, connection:
            return (
                connection.execute(statement) if rows is None else connection.executemany(statement, rows)
            ).fetchall()


def record_readings(monkeypatch):
    """What the service accepts from now on, as {tag: {time: value}}. As in the service, the first value stays."""
    sent, original = {}, Client.predict

    def predict(self, model, rows, *rest):
        reply = original(self, model, rows, *rest)
        body = orjson.loads(rows)
        for cells in body["data"]:
            row = dict(zip(body["columns"], cells, strict=True))
            time = row.pop("timestamp")
            for tag, value in ({row["tag"]: row["value"]} if "tag" in row else row).items():
                sent.setdefault(tag, {}).setdefault(time, value)
        return reply

    monkeypatch.setattr(Client, "predict", predict)
    return sent
