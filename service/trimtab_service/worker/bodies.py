"""A request's body: bytes if it is light, and else a file that only a job's process reads."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from trimtab.base.errors import Warnings
from trimtab.base.readings import Table
from trimtab.feed.allowance import check_request
from trimtab_service.ingest.batches import Upload
from trimtab_service.ingest.data import Data, FileBytes
from trimtab_service.ingest.labels import LabelUpload
from trimtab_service.ingest.memory import LayoutMemory
from trimtab_service.worker.jobs import Jobs, Send

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


@dataclass
class Spooled:
    path: Path
    """In a private folder, which goes when the request ends."""
    jobs: Jobs
    seconds_left: float
    """For reading it, however often that is done."""


Body = bytes | Spooled


def data_of(body: Body) -> Data:
    return body if isinstance(body, bytes) else FileBytes.of(body.path)


def size_of(body: Body) -> int:
    return len(body) if isinstance(body, bytes) else body.path.stat().st_size


def decode(
    body: Body,
    reader: Callable[Concatenate[Data, _Arguments], _Result],
    *arguments: _Arguments.args,
    **options: _Arguments.kwargs,
) -> _Result:
    """What `reader` makes of the body's bytes. The arguments that it reports to are changed as if it had run here."""
    if isinstance(body, bytes):
        return _of_one_request(reader(body, *arguments, **options))
    # By a file, so that the process has given back its memory before this one needs any.
    answer, reports = body.path.with_name("decoded"), _reports(arguments, options)
    given = tuple(map(_portable, arguments)), {name: _portable(value) for name, value in options.items()}
    with body.jobs.running(partial(_decode, body.path, answer, reader, *given), body.seconds_left) as job:
        while job.receive() is not None:
            pass
        body.seconds_left -= job.seconds_spent
    with answer.open("rb") as file:
        result, reported = pickle.load(file)
    for ours, theirs in zip(reports, reported, strict=True):
        vars(ours).update(vars(theirs))
    return cast(_Result, result)


def vetted(body: Body, check: Callable[[bytes], None]) -> bytes:
    """The bytes themselves, for a reader that must run here. `check` first does its work where it can be stopped."""
    if isinstance(body, bytes):
        return body
    decode(body, _checked, check)
    return body.path.read_bytes()


def _checked(data: Data, check: Callable[[bytes], None]) -> None:
    check(bytes(data))


def _decode(
    path: Path,
    answer: Path,
    reader: Callable[..., object],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
    _: Send,
) -> None:
    result = _of_one_request(reader(FileBytes.of(path), *arguments, **options))
    with answer.open("wb") as file:
        pickle.dump((result, _reports(arguments, options)), file, pickle.HIGHEST_PROTOCOL)


def _portable(argument: object) -> object:
    return argument.detached() if isinstance(argument, LayoutMemory) else argument


def _reports(arguments: tuple[Any, ...], options: dict[str, Any]) -> list[object]:
    return [each for each in (*arguments, *options.values()) if isinstance(each, Warnings | LayoutMemory)]


def _of_one_request(result: _Result) -> _Result:
    match result:
        case (Upload() as upload, list()):
            _of_one_request(upload)
        case Upload(readings=Table() as table):
            check_request(rows=len(table), cells=table.values.size)
        case Upload(readings=events):
            check_request(cells=sum(map(len, events.values)))
        case LabelUpload(results=results, values=values):
            check_request(labels=len(results) + len(values or ()))
        case list() as results:
            check_request(labels=len(results))
    return result
