"""A connector's file, put together and run."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Self

from trimtab.base.errors import TrimtabError
from trimtab_service.client import Client
from trimtab_service.connectors import settings
from trimtab_service.connectors.delivery import LabDelivery, ReadingsDelivery
from trimtab_service.connectors.errors import explained
from trimtab_service.connectors.file import ConnectorFile, tls_context
from trimtab_service.connectors.folder.lab import LabFolder
from trimtab_service.connectors.folder.readings import ReadingsFolder
from trimtab_service.connectors.funnel import Funnel
from trimtab_service.connectors.jobs import Job, run_job
from trimtab_service.connectors.pi.sink import PiHistorian
from trimtab_service.connectors.pi.source import PiStore
from trimtab_service.connectors.polling import PolledSource, Store
from trimtab_service.connectors.report import Report
from trimtab_service.connectors.secrets import concealed
from trimtab_service.connectors.sql.sink import SqlHistorian
from trimtab_service.connectors.sql.source import SqlStore
from trimtab_service.connectors.state import Memory, State
from trimtab_service.connectors.target import Target
from trimtab_service.connectors.write_back import Historian, HistorianWriteBack, LiveWriteBack

_STOP_SECONDS = 10


class Connector:
    def __init__(self, file: ConnectorFile, *, once: bool = False, trial: bool = False) -> None:
        """A `trial` keeps no state, so it can be made while the connector runs."""
        general = file.general
        key = general.key.read() if general.key else concealed(os.environ.get("TRIMTAB_API_KEY", ""))
        self._client = Client(general.url, key, patience=0, verify=tls_context(general.ca_file))
        self._file, self._once, self._state = file, once, State(None if trial else file.state)
        self.stop = threading.Event()
        self._funnels: dict[str, Funnel] = {}
        self._targets: dict[tuple[str, bool], Target] = {}
        self._scanners: list[Job] = []
        self._sources = [self._source(source) for source in file.sources]
        self._sinks = [self._sink(sink) for sink in file.sinks]
        self.reports = [job.report for job in (*self._sources, *self._sinks)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._state.close()
        self._client.close()

    def run(self) -> None:
        """Until `stop` is set; or with `once`, until each has caught up or failed."""
        if not self._once:
            self._run_together([*self._scanners, *self._sources, *self._sinks])
            return
        for funnel in self._funnels.values():
            funnel.prepare()
        self._run_together(self._scanners)
        self._run_together(self._sources)
        for funnel in self._funnels.values():
            with suppress(TrimtabError):
                funnel.target.let_learn(self.stop)
        self._run_together(self._sinks)

    def check(self) -> Iterator[tuple[Report, bool, str]]:
        """Whether each source and sink would work, and what was found."""
        for job in (*self._sources, *self._sinks):
            try:
                yield job.report, True, job.check()
            except Exception as error:
                yield job.report, False, explained(error)
            finally:
                job.close()

    def _run_together(self, jobs: Sequence[Job]) -> None:
        threads = [
            threading.Thread(target=run_job, args=(job, self.stop), kwargs={"once": self._once}, daemon=True)
            for job in jobs
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            # Windows delivers Ctrl-C only between waits.
            while thread.is_alive() and not self.stop.is_set():
                thread.join(0.5)
        for thread in threads:
            thread.join(_STOP_SECONDS / len(threads))

    def _target(self, name: str, *, is_feed: bool) -> Target:
        """One for all its sources, whose deliveries are numbered together."""
        return self._targets.setdefault((name, is_feed), Target(self._client, self._state, name=name, is_feed=is_feed))

    def _funnel(self, target: Target, *, labels: bool) -> Funnel:
        """Lab results for one model of a shared feed keep in step with that feed's readings."""
        # If the service is away, that is for the source's job to say.
        with suppress(TrimtabError):
            feeds = {source.feed for source in self._file.sources}
            if labels and not target.is_feed and any(feeds) and (feed := target.last_layout().shared_feed):
                target = self._target(feed, is_feed=True) if feed in feeds else target
        return self._funnels.setdefault(str(target), Funnel(target, self.stop))

    def _source(self, source: settings.SourceSettings) -> Job:
        target = self._target(source.feed or source.model or "", is_feed=source.feed is not None)
        funnel = self._funnel(target, labels=getattr(source, "labels", False))
        # A source begins again if it has another start or target.
        owner = f"source {source.name} {source.kind} {target}"
        if isinstance(source, settings.FolderSettings):
            folder = LabFolder if source.labels else ReadingsFolder
            return folder(source, funnel, target, Report("source", source.name, "files"), target.progress(owner))
        assert isinstance(source, settings.TimedSourceSettings)
        memory = target.progress(f"{owner} {source.start}")
        if isinstance(source, settings.OpcUaSourceSettings):
            from trimtab_service.connectors.opcua.source import Scanner, StoredScans

            report = Report("source", source.name, "scans")
            self._scanners.append(scanner := Scanner(source, self._file.state, target, report, memory))
            return ReadingsDelivery(StoredScans(scanner, memory), source, funnel, target, report, memory)
        assert isinstance(source, settings.SqlSourceSettings | settings.PiSourceSettings)
        report = Report("source", source.name, "lab results" if source.labels else "rows")
        store: Store = (
            SqlStore(source, target, report)
            if isinstance(source, settings.SqlSourceSettings)
            else PiStore(source, target, report)
        )
        delivery = LabDelivery if source.labels else ReadingsDelivery
        return delivery(PolledSource(store, source, memory), source, funnel, target, report, memory)

    def _sink(self, sink: settings.SinkSettings) -> Job:
        target = Target(self._client, self._state, name=sink.model, is_feed=False)
        report = Report("sink", sink.name, "predictions")
        if isinstance(sink, settings.OpcUaSinkSettings):
            from trimtab_service.connectors.opcua.sink import OpcUaTags

            return LiveWriteBack(OpcUaTags(sink, self._file.state), sink, target, report, once=self._once)
        assert isinstance(sink, settings.SqlSinkSettings | settings.PiSinkSettings)
        historian: Historian = (
            SqlHistorian(sink, report) if isinstance(sink, settings.SqlSinkSettings) else PiHistorian(sink)
        )
        memory = Memory(self._state, f"sink {sink.name} {sink.kind} {target} {sink.start}")
        return HistorianWriteBack(historian, sink, target, report, memory)
