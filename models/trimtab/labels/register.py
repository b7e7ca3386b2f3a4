"""From the lines that a lab sends to the samples that they make, for the backtest, the service and `trimtab read`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from trimtab.base.config import ModelConfig
from trimtab.base.readings import LabResult
from trimtab.labels.identity import Found, Reuse, Sample, Samples, label_key
from trimtab.labels.matching import placed
from trimtab.labels.outcomes import FOREIGN, ID_IN_DOUBT, OTHER_ANALYSIS
from trimtab.labels.revisions import AGAIN, STANDS, confirmed, judge, says_the_same
from trimtab.labels.source import LabSource, is_same_source

NO_SAMPLE = "no_sample"
"""The verdict on a line that does not say which sample it is of, or takes back a result that never came."""
NOT_ITS_OWN = "not_its_own"
"""The verdict on a line of another analysis, once the lab has named the model's own, and on a foreign blank."""


@dataclass(frozen=True, slots=True)
class Entry:
    """What became of a line."""

    result: LabResult
    """The line, with its sample's id and time where it gave none."""
    verdict: str
    """`STANDS`, `AGAIN`, `STALE`, `NO_SAMPLE`, `NOT_ITS_OWN`, or the outcome with which it is set aside."""
    sample: Sample | None = None
    """The sample that it is of, or may be of."""

    @property
    def is_of_its_sample(self) -> bool:
        return self.verdict not in (NO_SAMPLE, NOT_ITS_OWN, ID_IN_DOUBT, *FOREIGN)


class Register:
    """Lines are judged one by one, so it does not matter how a lab cuts them into files."""

    def __init__(
        self,
        config: ModelConfig,
        samples: Iterable[Sample] = (),
        source: LabSource | None = None,
        has_labels: bool = False,
    ) -> None:
        """`samples` must hold all that share an id, a time or a row with a line that is to come."""
        self._config, self._samples, self._has_labels = config, Samples(samples), has_labels
        self.source = source or LabSource()

    def take(self, lines: Sequence[LabResult]) -> list[Entry]:
        """One delivery. The entries are in the order in which the lab reported the lines."""
        lines = as_reported([placed(line, self._config) for line in lines])
        self.source = self.source.after(lines, self._config, self._has_labels)
        foreign = [self.source.why_foreign(line, self._config) for line in lines]
        reuse = self._samples.reuse_in([line for line, why in zip(lines, foreign, strict=True) if why is None])
        before: dict[Sample, list[LabResult]] = {}
        entries = []
        for line, why in zip(lines, foreign, strict=True):
            found = self._samples.find(line, reuse)
            if found.sample is not None:
                before.setdefault(found.sample, found.sample.history)
            entries.append(self._foreign(line, why, found) if why else self._enter(line, found))
            if found.sample is None and (new := entries[-1].sample) is not None:
                before[new] = []
        self._has_labels |= bool(before)
        resent = {sample for sample, history in before.items() if self._only_resent(sample, history)}
        for sample in resent:
            self._samples.revise(sample, before[sample])
        return [replace(it, verdict=AGAIN) if it.sample in resent and it.verdict == STANDS else it for it in entries]

    def overrule(self, line: LabResult, outcome: str) -> Entry:
        """Let a line that was set aside stand, on a person's word."""
        sample = None if outcome == ID_IN_DOUBT else self._samples.find(line, Reuse()).sample
        if sample is None:
            return Entry(line, STANDS, self._samples.add(line))
        self._samples.revise(sample, [*sample.history, line])
        return Entry(line, STANDS, sample)

    def _foreign(self, line: LabResult, why: str, found: Found) -> Entry:
        history, labels = found.sample.history if found.sample else [], self._config.labels
        if any(is_same_source(line, result) and says_the_same(line, result, labels) for result in history):
            # A person has released this very line.
            return Entry(line, AGAIN, found.sample)
        if line.value is None or (why == OTHER_ANALYSIS and self.source.analysis_is_proven):
            return Entry(line, NOT_ITS_OWN)
        return Entry(line, why, found.sample)

    def _enter(self, line: LabResult, found: Found) -> Entry:
        is_placed, sample = line.row is not None or line.sampled_at is not None, found.sample
        if found.in_doubt:
            return Entry(line, ID_IN_DOUBT if is_placed and line.value is not None else NO_SAMPLE, sample)
        if sample is None:
            # A blank is remembered where it could come again after the result, or be overtaken by it.
            if not is_placed or (line.value is None and line.result_at is None and not line.from_file):
                return Entry(line, NO_SAMPLE)
            return Entry(line, STANDS, self._samples.add(line))
        standing = sample.standing
        if not is_placed:
            line = replace(line, row=standing.row, sampled_at=standing.sampled_at, day=standing.day)
        if line.sample_id is None:
            line = replace(line, sample_id=standing.sample_id)
        verdict = judge(line, sample.history, self._config.labels)
        if verdict == STANDS:
            self._samples.revise(sample, [*sample.history, line])
        elif verdict == AGAIN and (known := confirmed(standing, line)) != standing:
            self._samples.revise(sample, [*sample.history[:-1], known])
        return Entry(line, verdict, sample)

    def _only_resent(self, sample: Sample, history: list[LabResult]) -> bool:
        """Whether a delivery has merely taken a sample through its earlier results again."""
        added, labels = sample.history[len(history) :], self._config.labels
        if not (history and added and says_the_same(added[-1], history[-1], labels)):
            return False
        return all(
            any(says_the_same(line, old, labels) and line.result_at == old.result_at for old in history)
            for line in added
        )


def as_in_column(result: LabResult) -> LabResult:
    """A target column is a historian's copy of the lab's results, which may be out of date like any file."""
    return result if result.from_file else replace(result, from_file=True)


def judged_alone(lines: Sequence[LabResult], config: ModelConfig) -> list[Entry]:
    """The lines of one analysis and sample point, as a model of that analysis would take them."""
    return Register(config).take([replace(line, analysis=None, sample_point=None) for line in lines])


def as_reported(lab: Sequence[LabResult]) -> list[LabResult]:
    return [lab[line] for line in reported_order(lab)]


def reported_order(lab: Sequence[LabResult]) -> Sequence[int]:
    """By result time. A line without one stays after the earlier lines of its sample."""
    if all(result.result_at is None for result in lab):
        return range(len(lab))
    newest: dict[str, int] = {}
    times = []
    for result in lab:
        key = label_key(result)
        times.append(newest.get(key, -(2**63)) if result.result_at is None else result.result_at)
        newest[key] = max(times[-1], newest.get(key, times[-1]))
    return sorted(range(len(lab)), key=times.__getitem__)


def last_words(entries: Iterable[Entry]) -> list[Entry]:
    """Each sample's last line in a delivery, and the lines that are of no sample for certain.

    A file that holds a first result and its retest says only the retest, however often it comes.
    """
    last: dict[object, Entry] = {}
    for number, entry in enumerate(entries):
        last[entry.sample if entry.is_of_its_sample else number] = entry
    return list(last.values())
