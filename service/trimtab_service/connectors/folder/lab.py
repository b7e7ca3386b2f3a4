"""A folder of lab results. During a back-fill each result goes at its own time, whichever file holds it."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter

from trimtab.base.readings import LabResult
from trimtab.labels.identity import label_key
from trimtab_service.connectors.clock import FOR_EVER
from trimtab_service.connectors.decoding import Decoder
from trimtab_service.connectors.folder.delivery import FolderDelivery
from trimtab_service.connectors.folder.watch import Content, File

_Line = tuple[int, int, LabResult | None]
"""When it was known, and the number of its file. None stands for a file that only the service can judge."""


class LabFolder(FolderDelivery):
    def _send(self, files: list[File]) -> None:
        decoder, contents = Decoder(self._target), list(filter(None, map(self._read, files)))
        read = [decoder.results(content.body) for content in contents]
        # A later file may have proved how an earlier one writes its dates.
        read = [results or decoder.results(content.body) for content, results in zip(contents, read, strict=True)]
        decoder.share_proofs()
        lines = sorted(_lines(read, decoder), key=itemgetter(0))
        total = Counter(number for _, number, _ in lines)
        left = total.copy()
        while lines:
            through = self._funnel.await_readings(self._lane, lines[0][0])
            due = bisect_right(lines, through, key=itemgetter(0))
            for number, group in groupby(sorted(lines[:due], key=itemgetter(1)), itemgetter(1)):
                results = [result for _, _, result in group]
                if not left[number]:
                    continue
                left[number] -= len(results)
                if not self._is_part_taken(contents[number], results, len(results) == total[number], decoder):
                    left[number] = 0
                elif not left[number]:
                    self._finish_file(contents[number], len(results) == total[number], decoder)
            del lines[:due]

    def _is_part_taken(
        self, content: Content, part: Sequence[LabResult | None], is_whole: bool, decoder: Decoder
    ) -> bool:
        results = list(filter(None, part))
        body = content.body if is_whole else decoder.encoded(results)
        return self._is_taken([content], partial(self._funnel.send_labels, self._lane, body, results))

    def _finish_file(self, content: Content, went_whole: bool, decoder: Decoder) -> None:
        if not went_whole:
            self.report.warn_of(decoder.warnings_of(content.body))
        self._finish(content)


def _lines(files: Sequence[list[LabResult]], decoder: Decoder) -> Iterator[_Line]:
    """A result is known at its result time, or else its sample time, but not before the lines that it revises."""
    earlier: dict[tuple[str, int | None], int] = {}
    for number, results in enumerate(files):
        if not results:
            yield FOR_EVER, number, None
        own = [result.result_at or decoder.sample_time(result) for result in results]
        last = max(filter(None, own), default=FOR_EVER)
        for result, time in zip(results, own, strict=True):
            sample, known = (label_key(result), result.sampled_at), time or last
            earlier[sample] = max(known, earlier.get(sample, known))
            yield result.result_at or earlier[sample], number, result
