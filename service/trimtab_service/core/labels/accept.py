"""Take the labels that are sent to one model."""

from collections.abc import Sequence

from typing_extensions import TypedDict

from trimtab.base.errors import InputError, Warnings
from trimtab.base.readings import Label, LabResult
from trimtab.labels.outcomes import OTHER_ANALYSIS
from trimtab_service.core.errors import NotFoundError, OutdatedError
from trimtab_service.core.labels.filing import filing_of
from trimtab_service.core.labels.judging_again import set_aside_mistaken
from trimtab_service.core.labels.taking import take_lines
from trimtab_service.core.log.bookmarks import Bookmark
from trimtab_service.core.log.locking import LockedModel, changing
from trimtab_service.core.service import Service
from trimtab_service.core.shapes import NoticeList
from trimtab_service.ingest.labels import LabelUpload
from trimtab_service.storage import feeds
from trimtab_service.storage.records import Model


class LabelsReply(TypedDict):
    accepted: int
    warnings: NoticeList


def accept_labels(
    service: Service,
    model: Model,
    upload: LabelUpload,
    warnings: Warnings,
    long: bool,
    author: str | None = None,
    dry_run: bool = False,
    bookmark: Bookmark | None = None,
) -> LabelsReply:
    """`model` is as it was when the upload was read. A dry run gives the same reply, and stores nothing."""
    if dry_run:
        warnings.add("dry_run", "This was a dry run, so nothing was stored.")
        with service.as_one(keep=False) as trial:
            return accept_labels(trial, model, upload, warnings, long, author)
    with changing(service, model.id, long=long) as locked:
        if locked.config.task != model.settings.task:
            raise OutdatedError("The model's task has just changed. Send the labels again.")
        locked.refuse_if_behind(service)
        if bookmark:
            bookmark.note_in(locked.model.stats)
        locked.author, results = author, upload.results
        if upload.batch_id is not None:
            results = _of_batch(locked, upload.batch_id, upload.values or [], upload.skipped)
        accepted = file_labels(locked, results, warnings)
    return {"accepted": accepted, "warnings": warnings.as_list()}


def file_labels(locked: LockedModel, results: Sequence[LabResult], warnings: Warnings) -> int:
    """Returns how many stand. After an `InputError` nothing of them has been filed."""
    stats = locked.model.stats
    if stats.lab_source.was_misled(later := stats.lab_source.after(results, locked.config, True), locked.config):
        message = (
            f"The earlier results, for {stats.lab_source.analysis!r}, are set aside: these are named like `target`."
        )
        warnings.add(f"label_{OTHER_ANALYSIS}", message)
        set_aside_mistaken(locked, later)
    with filing_of(locked) as filing:
        return take_lines(filing, results, warnings)


def _of_batch(
    locked: LockedModel, batch_id: str, values: Sequence[Label | None], skipped: frozenset[int]
) -> list[LabResult]:
    batch = feeds.batch(locked.connection, locked.model.feed_id, batch_id)
    if batch is None:
        raise NotFoundError(f"This model has no batch {batch_id!r}. Use the batch_id in the reply to POST /batches.")
    given = [(index, value) for index, value in enumerate(values) if index not in skipped]
    sent = batch.sent_times
    if sent and len(values) == len(sent):
        return [LabResult(value, sampled_at=sent[index]) for index, value in given]
    if len(values) != batch.row_count or (sent and locked.config.input.interval is None):
        count = len(sent) if sent else batch.row_count
        raise InputError(
            f"The batch {batch_id!r} has {count} rows, but {len(values)} values came. Send one for each row, with "
            "null where there is no label."
        )
    return [LabResult(value, row=batch.first_row + index) for index, value in given]
