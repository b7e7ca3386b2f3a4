"""Predictions into PI points, each at its own time."""

from collections.abc import Sequence

from trimtab_service.client import Prediction
from trimtab_service.connectors import clock
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.pi.web_api import Stream, WebApi, unknown_tags
from trimtab_service.connectors.settings import PiSinkSettings
from trimtab_service.export.pi import PiStream, PiValue, pi_value
from trimtab_service.times import iso_time


class PiHistorian:
    def __init__(self, settings: PiSinkSettings) -> None:
        self._settings, self._api = settings, WebApi(settings)
        self._streams: dict[str, Stream] = {}

    def write(self, predictions: Sequence[Prediction]) -> None:
        settings = self._settings
        is_text = self._stream(settings.status).is_text
        statuses = [
            PiValue(
                Timestamp=each["timestamp"], Value=each["status"] if is_text else int(each["status"] == "ok"), Good=True
            )
            for each in predictions
        ]
        # In a call of their own, so that no value is ever there without its status.
        self._post({settings.status: statuses})
        values = {settings.value: [pi_value(each) for each in predictions]}
        if settings.lower:
            values[settings.lower] = [pi_value(each | {"value": each.get("lower")}) for each in predictions]
        if settings.upper:
            values[settings.upper] = [pi_value(each | {"value": each.get("upper")}) for each in predictions]
        self._post(values)

    def beat(self, count: int) -> None:
        self._post({self._settings.heartbeat: [PiValue(Timestamp=iso_time(clock.now()), Value=count, Good=True)]})

    def check(self) -> str:
        self._stream(self._settings.value)
        return f"PI has all {len(self._streams)} points. Only a write shows whether this account may write to them."

    def close(self) -> None:
        self._api.close()

    def _stream(self, name: str) -> Stream:
        if not self._streams:
            settings = self._settings
            names = [settings.value, settings.status, settings.heartbeat, settings.lower, settings.upper]
            streams, unknown = self._api.look_up(list(filter(None, names)))
            if unknown:
                raise ConnectorError(unknown_tags(unknown))
            self._streams = streams
        return self._streams[name]

    def _post(self, values: dict[str, list[PiValue]]) -> None:
        body = [PiStream(WebId=self._stream(name).web_id, Items=items) for name, items in values.items()]
        try:
            self._api.call("POST", "streamsets/recorded", {"updateOption": "NoReplace"}, body)
        except ConnectorError:
            self._streams = {}
            raise
