"""The latest prediction into live tags."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from asyncua import ua

from trimtab.base.readings import Label, class_key
from trimtab_service.client import Prediction
from trimtab_service.connectors import clock
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.opcua.session import Session, is_good
from trimtab_service.connectors.settings import OpcUaSinkSettings

_STALE = "stale"
_BITS = {"SByte": 7, "Byte": 8, "Int16": 15, "UInt16": 16, "Int32": 31, "UInt32": 32, "Int64": 63, "UInt64": 64}
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def _flag(value: Label) -> bool:
    """Nothing says which of two names means true."""
    return _FLAGS[class_key(value).casefold()]


def _whole(kind: str, value: Label) -> int:
    number, limit = round(float(value)), 2 ** _BITS[kind]
    if not (-limit if kind.startswith(("Int", "S")) else 0) <= number < limit:
        raise ValueError(value)
    return number


_CASTS: dict[str, Callable[[Any], object]] = {"Float": float, "Double": float, "Boolean": _flag, "String": class_key}
_CASTS |= {kind: partial(_whole, kind) for kind in _BITS}


class OpcUaTags:
    def __init__(self, settings: OpcUaSinkSettings, state: Path) -> None:
        self._settings, self._session = settings, Session(settings, state)
        roles = ("value", "lower", "upper", "status", "heartbeat")
        self._texts: dict[str, str] = {role: text for role in roles if (text := getattr(settings, role))}
        self._nodes: dict[str, Any] = {}
        self._types: dict[str, Any] = {}

    def connect(self) -> None:
        if self._session.open():
            self._nodes = {role: self._session.node_id(text) for role, text in self._texts.items()}
            self._types = {role: self._session.run(self._type(role)) for role in self._nodes}

    def write(self, prediction: Prediction) -> None:
        """In the order by which a reader never finds a doubtful value beside a good status."""
        is_ok, stamp = prediction["status"] == "ok", prediction["timestamp"]
        moment = clock.moment_of(clock.parsed(stamp) if stamp else clock.now())
        if not is_ok:
            self._write_status(prediction["status"])
        values = {"lower": prediction.get("lower"), "upper": prediction.get("upper"), "value": self._coded(prediction)}
        for role, value in values.items():
            quality = "BadNoData" if value is None else "Good" if is_ok else "Uncertain"
            self._write_value(role, value, quality, moment)
        if is_ok:
            self._write_status("ok")

    def mark_stale(self) -> None:
        self.connect()
        self._write_status(_STALE)
        for role in ("value", "lower", "upper"):
            self._write_value(role, None, "BadNoCommunication", clock.moment_of(clock.now()))

    def beat(self, count: int) -> None:
        kind = self._types["heartbeat"].name
        if kind == "Boolean":
            # Rows may be skipped, so a flag cannot follow their numbers.
            count = not self._session.read([self._nodes["heartbeat"]])[0].Value.Value
        self._write("heartbeat", count % 127 if kind.endswith("Byte") else count)

    def check(self) -> str:
        self.connect()
        kinds = ", ".join(f"{role} ({kind.name})" for role, kind in self._types.items())
        return f"The server lets this user write {kinds}."

    def close(self) -> None:
        self._session.close()

    async def _type(self, role: str) -> Any:
        node, where = self._session.client.get_node(self._nodes[role]), f"`{role}` ({self._texts[role]})"
        level = await node.read_attribute(ua.AttributeIds.UserAccessLevel, raise_on_bad_status=False)
        if not is_good(level):
            raise ConnectorError(f"The server does not have the tag {where}: {level.StatusCode.name}.")
        if not level.Value.Value & ua.AccessLevel.CurrentWrite.mask:
            raise ConnectorError(f"The server does not let this user write to {where}.")
        kind = await node.read_data_type_as_variant_type()
        kind = ua.VariantType.Double if kind == ua.VariantType.Variant else kind
        if kind.name not in _CASTS:
            raise ConnectorError(f"{where} is of the type {kind.name}, and must be a number, a flag or text.")
        return kind

    def _coded(self, prediction: Prediction) -> Label | None:
        if (value := prediction["value"]) is None or not self._settings.classes:
            return value
        codes = {name.casefold(): code for name, code in self._settings.classes.items()}
        if (name := class_key(value).casefold()) not in codes:
            raise ConnectorError(f"`classes` does not say what to write for {value!r}.")
        return codes[name]

    def _write_status(self, status: str) -> None:
        if "status" in self._nodes:
            # 0 is what a controller's tag holds after a restart, so 0 must not mean good.
            self._write("status", status if self._types["status"].name == "String" else int(status == "ok"))

    def _write_value(self, role: str, value: object, quality: str, moment: object) -> None:
        if role not in self._nodes or (value is None and not self._settings.quality):
            return
        if not self._settings.quality:
            self._write(role, value)
            return
        if value is None:
            # Some servers refuse a bad quality without a value, so the last one stays under it.
            value = self._session.read([self._nodes[role]])[0].Value.Value or 0
        self._write(role, value, ua.StatusCode(getattr(ua.StatusCodes, quality)), moment)

    def _write(self, role: str, value: object, quality: object = None, moment: object = None) -> None:
        kind, where = self._types[role], f"`{role}` ({self._texts[role]})"
        try:
            variant = ua.Variant(_CASTS[kind.name](value), kind)
        except (KeyError, ValueError):
            fix = " Say what to write, as in `classes = { pass = 1, fail = 0 }`." if isinstance(value, str) else ""
            raise ConnectorError(f"{where} is of the type {kind.name}, which cannot hold {value!r}.{fix}") from None
        content = ua.DataValue(variant, StatusCode=quality, SourceTimestamp=moment)
        (outcome,) = self._session.run(self._session.client.uaclient.write_attributes([self._nodes[role]], [content]))
        if not outcome.is_good():
            self._session.close()
            fix = " If it takes no quality, use `status` and not `quality`." if quality is not None else ""
            raise ConnectorError(f"The server refused the write to {where}: {outcome.name}.{fix}")
