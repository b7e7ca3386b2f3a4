"""A folder of readings. History goes through the funnel by its own times, and then each file goes as it is."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from trimtab.base.config import ModelConfig
from trimtab.base.errors import Notice
from trimtab.base.readings import Events, Readings, Table
from trimtab.feed.clocks import times_of
from trimtab.feed.series import as_events
from trimtab_service.connectors import clock
from trimtab_service.connectors.decoding import Decoder
from trimtab_service.connectors.folder.delivery import FolderDelivery
from trimtab_service.connectors.folder.watch import Content, File
from trimtab_service.connectors.pages import BEHIND, LONG, Page, encoded
from trimtab_service.export.bodies import named, recording_of
from trimtab_service.ingest.batches import Upload

_PAGE_CELLS = 500_000


@dataclass(frozen=True, order=True)
class _Span:
    middle: int
    file: File
    first: int
    last: int
    tags: frozenset[str]


class ReadingsFolder(FolderDelivery):
    def _send(self, files: list[File]) -> None:
        decoder = Decoder(self._target)
        for group in [files] if len(files) == 1 else self._in_order(files, decoder):
            read = [(content, decoder.readings(content.body)) for content in filter(None, map(self._read, group))]
            uploads = [upload for _, upload in read if upload and len(times_of(upload.readings))]
            decoder.share_proofs()
            if self._is_history(uploads) and not self._is_taken(
                [content for content, _ in read], partial(self._back_fill, uploads, decoder)
            ):
                continue
            for content, upload in read:
                if upload and isinstance(upload.readings, Table) and upload.readings.times is None:
                    self._send_untimed(content, upload, decoder.config)
                elif self._is_taken([content], partial(self._send_whole, content.body)):
                    self._finish(content)

    def _in_order(self, files: list[File], decoder: Decoder) -> list[list[File]]:
        """By their readings' times. Files that hold different tags for the same time go together."""

        def span(file: File) -> _Span | None:
            upload = decoder.readings(content.body) if (content := self._read(file)) else None
            if upload is None or not len(times := times_of(upload.readings)):
                return None
            return _Span(int(np.median(times)), file, times.min(), times.max(), frozenset(upload.readings.tags))

        spans = {file: span(file) for file in files}
        # A later file may have proved how an earlier one writes its dates.
        spans = {file: known or span(file) for file, known in spans.items()}
        groups: list[list[_Span]] = []
        for each in sorted(filter(None, spans.values())):
            if groups and any(each.first <= other.last and each.tags != other.tags for other in groups[-1]):
                groups[-1].append(each)
            else:
                groups.append([each])
        untimed = [[file] for file, known in spans.items() if known is None]
        return [[each.file for each in group] for group in groups] + untimed

    def _is_history(self, uploads: list[Upload]) -> bool:
        """Whether anything must be kept in step with these readings."""
        if len(uploads) != 1:
            return bool(uploads)
        readings, times = uploads[0].readings, times_of(uploads[0].readings)
        has_labels = any(readings.targets or ()) or any(
            tag.casefold() in self._target.layout().label_tags for tag in readings.tags
        )
        is_old = ((times > self._target.newest_row) & (times < clock.now() - BEHIND)).any()
        has_company = [lane for lane in self._funnel.lanes if lane is not self._lane]
        return bool(is_old and (has_labels or has_company)) or any(not lane.labels for lane in has_company)

    def _back_fill(self, uploads: list[Upload], decoder: Decoder) -> list[Notice]:
        try:
            for page in _pages(uploads, decoder, self._target.newest_row):
                self._funnel.offer(self._lane, page)
                self._funnel.drain(self._lane)
        finally:
            self._funnel.withdraw(self._lane)
        return []

    def _send_whole(self, body: bytes) -> list[Notice]:
        return self._funnel.send_file(self._lane, body, _batch_id(body))

    def _send_untimed(self, content: Content, upload: Upload, config: ModelConfig) -> None:
        """Only a batch's id tells that a row has come before, so the rows by which a file grows each have their own."""
        name, body, recording = content.file.name, content.body, recording_of(upload.readings, config)
        firsts = self._memory.part("first versions")
        rows, first = len(recording.places), firsts.get(name)
        sent = self._watch.notes.get(name, {}).get("rows", 0)
        if first is None or _batch_id(body[: first["size"]]) != first["id"]:
            first, sent = {"size": len(body), "id": _batch_id(body), "rows": rows}, 0
            firsts.put(name, first)

        def send() -> list[Notice]:
            warnings = [] if sent else self._send_whole(body[: first["size"]])
            for row in range(max(sent, first["rows"]), rows):
                one = encoded(named(recording.between(row, row + 1), upload.category_names))
                warnings += self._funnel.send_file(self._lane, one, f"{first['id']}-{row}")
            return warnings

        if self._is_taken([content], send):
            self._finish(content, rows=rows)


def _batch_id(body: bytes) -> str:
    return f"file-{hashlib.sha256(body).hexdigest()[:32]}"


def _pages(uploads: list[Upload], decoder: Decoder, after: int) -> Iterator[Page]:
    readings = uploads[0].readings if len(uploads) == 1 else _joined([upload.readings for upload in uploads])
    names = {code: name for upload in uploads for code, name in upload.category_names.items()}
    recording, size = recording_of(readings, decoder.config), _PAGE_CELLS // (len(readings.tags) + 1) + 1
    for start in range(recording.places.searchsorted(after, "right"), len(recording.places), size):
        table = named(recording.between(start, min(start + size, len(recording.places))), names)
        rows = [(clock.parsed(time), *cells) for time, *cells in table["data"]]
        yield Page(
            columns=LONG if isinstance(readings, Events) else tuple(table["columns"][1:]),
            rows=rows,
            through=min(rows[-1][0], clock.now()),
            more=True,
            behind=rows[-1][0] < clock.now() - BEHIND,
            zoned=decoder.is_zoned,
        )


def _joined(parts: Sequence[Readings]) -> Events:
    events = [as_events(part) for part in parts]
    return Events(
        tags=tuple(tag for each in events for tag in each.tags),
        times=tuple(times for each in events for times in each.times),
        values=tuple(values for each in events for values in each.values),
        targets=[target for each in events for target in each.targets],
    )
