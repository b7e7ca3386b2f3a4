"""The file that a model travels in: a line with its format and checksum, a line of JSON, and a snapshot.

It holds only settings, numbers and the names of record types. Reading it unpickles and runs nothing.
"""

import re
from dataclasses import dataclass
from importlib.metadata import version
from typing import Annotated, NotRequired

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, JsonValue, ValidationError
from typing_extensions import TypedDict

from trimtab.base import snapshot
from trimtab.base.config import ModelConfig
from trimtab.base.errors import ConfigError, InputError, LimitError
from trimtab.base.snapshot import Plain
from trimtab.engine.assembly import resolve
from trimtab_service.storage import records
from trimtab_service.storage.stats import FeedStats, ModelStats, Plan

FORMAT = 2
MAX_BYTES = 128 * 2**20
_FIRST_LINE = re.compile(rb"trimtab-model (\d{1,6}) (\S{1,200})\n")

Count = Annotated[int, Field(ge=0, lt=2**48)]
Bytes = NDArray[np.uint8]


class Header(BaseModel):
    release: Annotated[str, Field(max_length=64)] = version("trimtab")
    model: Annotated[str, Field(max_length=128)]
    version: Count
    exported_at: Annotated[str, Field(max_length=64)]
    config: dict[str, JsonValue]
    frozen: bool
    head: Count
    """The state names labels by their places in the log, so the new log goes on from here."""
    learned: Count
    category_names: Annotated[dict[str, str], Field(max_length=1000)]

    @property
    def origin(self) -> str:
        return f"version {self.version} of {self.model!r}, as exported at {self.exported_at}"


@dataclass(kw_only=True)
class Facts:
    """The records as they are stored, with whatever fields they have. It travels as JSON."""

    feed: FeedStats
    model: ModelStats
    plan: Plan
    lane: records.Lane
    checkpoint: int
    """Its number."""
    version: records.Version
    labels: list[records.StoredLabel]
    revisions: list[records.Revision]
    holds: list[records.Hold]


class Contents(TypedDict):
    """The states are plain data. The two that were learned are left out where they hold a pickle."""

    served: Plain | None
    state: Plain | None
    """What learning goes on from. It is ahead of `served` if the model is frozen or needs approval."""
    memory: Plain
    feed: Plain
    facts: NotRequired[Bytes]
    """This and the rest are not in files of format 1."""
    readings: NotRequired[tuple[Bytes, ...]]
    segments: NotRequired[tuple[Bytes, ...]]
    inheritance: NotRequired[Bytes]


def as_array(data: bytes) -> Bytes:
    return np.frombuffer(data, np.uint8)


def packed(header: Header, contents: Contents) -> bytes:
    rest = b"\n".join([header.model_dump_json().encode(), snapshot.dumps(contents, foreign=False)])
    check_size(len(rest))
    return f"trimtab-model {FORMAT} {snapshot.digest(rest)}\n".encode() + rest


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise too_large()


def too_large() -> LimitError:
    return LimitError(f"A model's file can have up to {MAX_BYTES // 2**20} MB, and this one is larger.")


def header_of(file: bytes) -> tuple[Header, bytes]:
    """And the snapshot."""
    if (first := _FIRST_LINE.match(file)) is None:
        raise InputError("This is not a model's file. Make one with Export, or with `trimtab export`.")
    if int(first[1]) > FORMAT:
        raise InputError(f"The file has format {int(first[1])}, and this release reads up to {FORMAT}. Upgrade first.")
    rest = file[first.end() :]
    if snapshot.digest(rest).encode() != first[2]:
        raise InputError("The file is damaged or incomplete: it does not match its checksum. Copy or export it again.")
    line, _, stored = rest.partition(b"\n")
    try:
        return Header.model_validate_json(line), stored
    except ValidationError:
        raise InputError("The file is damaged: its header cannot be read.") from None


def opened(file: bytes) -> tuple[Header, ModelConfig, bytes]:
    header, stored = header_of(file)
    try:
        config = resolve({**header.config, "feed": None})
    except ConfigError as error:
        raise unusable(header, error) from None
    return header, config, stored


def contents_of(stored: bytes) -> Contents:
    if snapshot.holds_pickle(stored):
        raise ValueError("It holds a pickled object, which is not allowed here")
    contents: Contents = snapshot.read(stored)
    if not (isinstance(contents, dict) and contents.keys() >= {"served", "state", "memory", "feed"}):
        raise ValueError("It holds no model")
    return contents


def unusable(header: Header, cause: object) -> InputError:
    theirs, ours = ([int(part) for part in re.findall(r"\d+", each)] for each in (header.release, version("trimtab")))
    newer = f" It is from release {header.release}: upgrade first." if theirs > ours else ""
    return InputError(f"The model in the file cannot be used. {str(cause)[:200].rstrip('.')}.{newer}")
