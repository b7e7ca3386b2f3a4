"""The connector's file as a whole."""

import ssl
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator

from trimtab.base.config import Section, validated
from trimtab.base.errors import ConfigError
from trimtab_service.connectors import settings
from trimtab_service.connectors.paths import FilePath, file_folder
from trimtab_service.connectors.secrets import Secret
from trimtab_service.connectors.settings import SinkSettings, SourceSettings

_SOURCES: dict[str, type[SourceSettings]] = {
    "opcua": settings.OpcUaSourceSettings,
    "pi": settings.PiSourceSettings,
    "sql": settings.SqlSourceSettings,
    "folder": settings.FolderSettings,
}
_SINKS: dict[str, type[SinkSettings]] = {
    "opcua": settings.OpcUaSinkSettings,
    "pi": settings.PiSinkSettings,
    "sql": settings.SqlSinkSettings,
}
_Entry = TypeVar("_Entry", SourceSettings, SinkSettings)


def _check_listen(address: str) -> str:
    host, _, port = address.rpartition(":")
    if not (host and port.isdigit() and int(port) < 2**16):
        raise ValueError("must look like 127.0.0.1:9464")
    return address


class General(Section):
    url: Annotated[str, settings.address("http://127.0.0.1:8000", "http", "https")] = "http://127.0.0.1:8000"
    key: Secret | None = None
    """By default, TRIMTAB_API_KEY."""
    ca_file: FilePath | None = None
    state: FilePath | None = None
    metrics: Annotated[str, AfterValidator(_check_listen)] | None = None
    sources: tuple[dict[str, Any], ...] = ()
    sinks: tuple[dict[str, Any], ...] = ()


@dataclass(frozen=True)
class ConnectorFile:
    general: General
    state: Path
    """The folder for positions, scans that wait to be sent, and certificates."""
    sources: list[SourceSettings]
    sinks: list[SinkSettings]


def load(path: Path) -> ConnectorFile:
    content = path.read_bytes()
    try:
        # Notepad and PowerShell save with a byte-order mark, the latter as UTF-16.
        given = tomllib.loads(content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except UnicodeError:
        raise ConfigError(f"{path.name} must be saved as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = " Put a path with backslashes in 'single quotes'." if b"\\" in content else ""
        raise ConfigError(f"{path.name} is not valid TOML: {error}.{hint}") from None
    folder = path.resolve().parent
    file_folder.set(folder)
    general = validated(General, given)
    sources = [_entry("sources", number, entry, _SOURCES) for number, entry in enumerate(general.sources, 1)]
    sinks = [_entry("sinks", number, entry, _SINKS) for number, entry in enumerate(general.sinks, 1)]
    if not sources and not sinks:
        raise ConfigError(f"{path.name} has no [[sources]] and no [[sinks]].")
    for key, names in (("sources", [each.name for each in sources]), ("sinks", [each.name for each in sinks])):
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ConfigError(f"{key}.{twice}.name: two {key} have this name.")
    return ConnectorFile(general, general.state or folder / f"{path.stem}-state", sources, sinks)


def _entry(key: str, number: int, given: dict[str, Any], kinds: Mapping[str, type[_Entry]]) -> _Entry:
    where = f"{key}.{given.get('name', number)}"
    if (kind := kinds.get(str(given.get("kind")))) is None:
        found = f", not {given['kind']!r}" if "kind" in given else ""
        raise ConfigError(f"{where}.kind: must be one of {', '.join(kinds)}{found}.")
    return validated(kind, given, where)


def tls_context(ca_file: Path | None) -> ssl.SSLContext:
    """Trusts the plant's own CA, or else those that this machine trusts."""
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise ConfigError(f"`ca_file`: {ca_file} cannot be read as PEM certificates ({error.strerror}).") from None
