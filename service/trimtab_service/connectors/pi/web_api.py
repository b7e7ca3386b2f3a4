"""Calls to PI Web API, and its failures in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import httpx
import orjson

from trimtab_service.connectors.errors import ConnectorError, unreachable
from trimtab_service.connectors.file import tls_context
from trimtab_service.connectors.pi.sign_in import sign_in
from trimtab_service.connectors.settings import PiSettings

# A URL of more ids or paths than this can be too long for a proxy.
_A_CALL = 40
_REFUSALS = {
    401: "did not accept the sign-in: a wrong user or password, an expired token, or a method that it has turned off",
    403: "does not allow this account to do that",
    404: "has no such address; `url` usually ends in /piwebapi",
    429: "asks for fewer requests",
}


@dataclass(frozen=True)
class Stream:
    web_id: str
    is_text: bool


def in_calls(items: Sequence[str]) -> Iterator[Sequence[str]]:
    return (items[first : first + _A_CALL] for first in range(0, len(items), _A_CALL))


class WebApi:
    def __init__(self, settings: PiSettings) -> None:
        self._settings = settings
        self._http: httpx.Client | None = None

    def look_up(self, names: Sequence[str]) -> tuple[dict[str, Stream], dict[str, str]]:
        """The stream of each point or AF attribute, and why each of the others has none."""
        paths, streams, unknown = {self._path(name): name for name in names}, {}, {}
        for kind, wanted in (("points", False), ("attributes", True)):
            for some in in_calls([path for path in paths if ("|" in path) == wanted]):
                items = self.call("GET", f"{kind}/multiple", {"path": some})["Items"]
                found = {item["Identifier"].casefold(): item for item in items}
                for path in some:
                    item = found.get(path.casefold(), {})
                    if point := item.get("Object"):
                        streams[paths[path]] = Stream(
                            point["WebId"], point.get("PointType", point.get("Type")) == "String"
                        )
                    else:
                        unknown[paths[path]] = complaints(item.get("Exception"))
        return streams, unknown

    def call(self, method: str, route: str, query: Mapping[str, Any], body: object = None) -> Any:
        try:
            return self._call(method, route, query, body)
        except ConnectorError:
            self.close()
            raise

    def close(self) -> None:
        if self._http is not None:
            self._http.close()
            self._http = None

    def _call(self, method: str, route: str, query: Mapping[str, Any], body: object) -> Any:
        settings, where = self._settings, f"PI Web API at {self._settings.url}"
        self._http = self._http or httpx.Client(
            base_url=settings.url,
            auth=sign_in(settings),
            verify=tls_context(settings.ca_file),
            headers={"X-Requested-With": "trimtab"},
            timeout=httpx.Timeout(60, connect=10),
        )
        try:
            reply = self._http.request(method, route, params=query, json=body)
        except httpx.RequestError as error:
            raise ConnectorError(unreachable(where, str(error) or "it does not answer in time")) from None
        try:
            content = orjson.loads(reply.content or b"{}")
        except orjson.JSONDecodeError:
            content = None
        if reply.status_code == 409 and _only_kept_values(content):
            return content
        if not reply.is_success:
            refusal = _REFUSALS.get(reply.status_code, f"answered {reply.status_code}")
            raise ConnectorError(f"{where} {refusal}. {complaints(content)}".strip())
        if content is None:
            raise ConnectorError(f"{where} did not answer with JSON. Check `url`.")
        if isinstance(content, dict) and content.get("WebException"):
            raise ConnectorError(
                f"{where} broke off its reply, which is discarded. {complaints(content['WebException'])}"
            )
        if method == "POST" and reply.status_code == 207 and not _only_kept_values(content):
            raise ConnectorError(f"{where} did not take every value. {complaints(content)}")
        return content

    def _path(self, name: str) -> str:
        if name.startswith("\\\\"):
            return name
        if self._settings.server is None:
            raise ConnectorError(f"Give `server`, or write {name!r} as a whole path, such as '\\\\SERVER\\{name}'.")
        return f"\\\\{self._settings.server}\\{name}"


def complaints(content: object) -> str:
    """The first few different messages, wherever they are in a reply."""
    return " ".join(list(dict.fromkeys(_messages(content)))[:3])


def _messages(part: object, is_error: bool = False) -> Iterator[str]:
    if isinstance(part, dict):
        for key, inner in part.items():
            yield from _messages(inner, key in ("Errors", "Message"))
    elif isinstance(part, list):
        for inner in part:
            yield from _messages(inner, is_error)
    elif is_error and isinstance(part, str) and part:
        yield part[:300]


def _only_kept_values(content: object) -> bool:
    """Whether all that failed was to write at times that have a value, which is what was asked for."""
    messages = list(_messages(content))
    return bool(messages) and all("[-109]" in each or "already exists" in each for each in messages)


def unknown_tags(unknown: Mapping[str, str]) -> str:
    return f"PI does not have the tags {', '.join(map(repr, list(unknown)[:10]))}. {next(iter(unknown.values()))}"
