"""What the connector's file can say about a source or a sink."""

import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator

from trimtab.base.config import NAME_PATTERN, Duration, Name, Section, micros
from trimtab.base.limits import MAX_TAGS
from trimtab_service.connectors import clock
from trimtab_service.connectors.paths import FilePath, file_folder
from trimtab_service.connectors.secrets import Secret


def address(example: str, *schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        if "@" in url:
            raise ValueError("an address must not hold a user or password; they have keys of their own")
        if (parts := urlsplit(url)).scheme not in schemes or not parts.hostname or parts.port == 0:
            raise ValueError(f"must look like {example}")
        return url

    return AfterValidator(check)


def _check_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError("a name has up to 128 letters, digits, `.`, `_` or `-`, and starts with a letter or digit")
    return name


def _check_period(duration: str) -> str:
    if micros(duration) < 10_000:
        raise ValueError("must be at least 10ms")
    return duration


def _check_start(given: Any) -> str:
    text = given.isoformat() if isinstance(given, date) else str(given)
    try:
        time_of_start(text)
    except (ValueError, TypeError):
        raise ValueError("must be a time with its zone, such as 2025-04-30T00:00:00Z, or an age such as 30d") from None
    return text


def time_of_start(start: str) -> int:
    if re.fullmatch(r"\d{1,4}[smhdw]", start):
        return clock.now() - micros(start)
    return clock.parsed(f"{start}T00:00Z" if len(start) == len("2025-04-30") else start)


def _check_node(node: str) -> str:
    if not re.fullmatch(r"(ns=\d{1,5};|nsu=[^;]+;)?(i=\d{1,10}|[sgb]=.+)", node):
        raise ValueError(f"{node!r} is not a node id such as ns=2;s=TI104 or nsu=urn:plant;i=1001")
    return node


def _by_name(tags: Any) -> Any:
    """A list of PI points names each tag after its point."""
    is_list = isinstance(tags, list) and all(isinstance(tag, str) for tag in tags)
    return {tag.rpartition("\\")[2]: tag for tag in tags} if is_list else tags


Identifier = Annotated[str, AfterValidator(_check_name)]
Period = Annotated[Duration, AfterValidator(_check_period)]
Start = Annotated[str, BeforeValidator(_check_start)]
NodeId = Annotated[str, AfterValidator(_check_node)]


class SourceSettings(Section):
    name: Identifier
    kind: str
    feed: Identifier | None = None
    model: Identifier | None = None

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if (self.feed is None) == (self.model is None):
            raise ValueError("give either `feed` or `model`")
        return self


class TimedSourceSettings(SourceSettings):
    start: Start | None = None
    """Where the first run begins."""
    patience: Duration = "30s"
    """How long the feed's other sources wait for this one when it is lost."""


class PolledSettings(TimedSourceSettings):
    labels: bool = False
    every: Period = "10s"
    delay: Duration = "0s"
    """How old a reading must be before it is sent."""
    overlap: Duration | None = None
    """How far back to look for what was stored late."""


class SinkSettings(Section):
    name: Identifier
    kind: str
    model: Identifier
    max_age: Period | None = None
    """How long after its time a prediction is fresh. By default five intervals, or 5m without a grid."""
    forecast: bool = False
    """Write the far end of each forecast, in place of the prediction."""


class HistorianSettings(SinkSettings):
    start: Start | None = None
    """Earlier predictions are not written."""


class FolderSettings(SourceSettings):
    labels: bool = False
    path: FilePath
    pattern: str = "*"
    settle: Duration = "5s"
    """How long a file must stay unchanged to count as fully written."""


class DatabaseSettings(Section):
    database: str | Secret
    password: Secret | None = None
    _folder: Path = PrivateAttr(default_factory=lambda: file_folder.get())

    def path_of(self, file: str) -> Path:
        return self._folder / file


class SqlSourceSettings(PolledSettings, DatabaseSettings):
    query: str
    time_column: Name | None = None

    @model_validator(mode="after")
    def _check_query(self) -> Self:
        if not re.search(r":since(_s|_ms)?\b", self.query):
            raise ValueError("`query` must ask for what is new, as in: where stamp > :since order by stamp")
        return self


class SqlSinkSettings(HistorianSettings, DatabaseSettings):
    table: Name = "trimtab_predictions"
    heartbeat_table: Name = "trimtab_heartbeats"

    @model_validator(mode="after")
    def _check_table(self) -> Self:
        if self.forecast and not {"table", "heartbeat_table"} <= self.model_fields_set:
            raise ValueError(
                "forecasts would take the place of predictions: give them a `table` and a `heartbeat_table`"
            )
        return self


class PiSettings(Section):
    url: Annotated[str, address("https://pi.example/piwebapi", "https", "http")]
    server: Name | None = None
    """The Data Archive of points that are given without a path."""
    ca_file: FilePath | None = None
    user: str | None = None
    password: Secret | None = None
    token: Secret | None = None
    token_url: Annotated[str, address("https://login.example/connect/token", "https", "http")] | None = None
    """With this, `user` and `password` are a client's id and secret, which get a token there."""
    kerberos: bool = False

    @model_validator(mode="after")
    def _check_sign_in(self) -> Self:
        if (self.user is None) != (self.password is None) or (self.token_url and self.user is None):
            raise ValueError("`user` and `password` go together, and `token_url` needs both")
        if sum(map(bool, (self.user, self.token, self.kerberos))) > 1:
            raise ValueError("sign in with only one of `user`, `token` and `kerberos`")
        return self


class PiSourceSettings(PolledSettings, PiSettings):
    tags: Annotated[dict[Name, str], BeforeValidator(_by_name), Field(min_length=1, max_length=MAX_TAGS)]
    delay: Duration = "30s"


class PiSinkSettings(HistorianSettings, PiSettings):
    value: str
    status: str
    heartbeat: str
    lower: str | None = None
    upper: str | None = None


class OpcUaSettings(Section):
    endpoint: Annotated[str, address("opc.tcp://server.example:4840", "opc.tcp")]
    security: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss", "none"] = "Basic256Sha256"
    server_certificate: FilePath | None = None
    certificate: FilePath | None = None
    private_key: FilePath | None = None
    user: str | None = None
    password: Secret | None = None
    user_certificate: FilePath | None = None
    user_key: FilePath | None = None

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        for first, second in (("user", "password"), ("certificate", "private_key"), ("user_certificate", "user_key")):
            if (getattr(self, first) is None) != (getattr(self, second) is None):
                raise ValueError(f"`{first}` and `{second}` go together")
        if self.security == "none" and self.server_certificate:
            raise ValueError('`server_certificate` cannot be checked with `security = "none"`')
        return self


class OpcUaSourceSettings(TimedSourceSettings, OpcUaSettings):
    tags: Annotated[dict[Name, NodeId], Field(max_length=MAX_TAGS)] = Field(default_factory=dict)
    every: Period | None = None
    """By default, the grid's interval."""


class OpcUaSinkSettings(SinkSettings, OpcUaSettings):
    value: NodeId
    heartbeat: NodeId
    status: NodeId | None = None
    lower: NodeId | None = None
    upper: NodeId | None = None
    quality: bool = False
    """Whether the server takes a quality and a time with a value."""
    classes: dict[str, bool | int | float | str] = Field(default_factory=dict)
    """What to write for each class, where the tag does not take its name."""

    @model_validator(mode="after")
    def _check_status(self) -> Self:
        if self.status is None and not self.quality:
            raise ValueError("give a `status` node or set `quality = true`, or a doubtful value would pass for good")
        return self
