"""Predictions for PI Web API."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

from trimtab.base.readings import Label
from trimtab_service.export.prediction import Prediction


class PiValue(TypedDict):
    Timestamp: str | None
    Value: Label
    Good: bool
    Questionable: NotRequired[bool]


class PiStream(TypedDict):
    WebId: str
    Items: list[PiValue]


def pi_value(prediction: Prediction) -> PiValue:
    """Only an `ok` value is good. A doubtful one keeps its number, and a missing one is PI's state No Data."""
    value, is_ok = prediction["value"], prediction["status"] == "ok"
    return {
        "Timestamp": prediction["timestamp"],
        "Value": "No Data" if value is None else value,
        "Good": is_ok,
        "Questionable": value is not None and not is_ok,
    }


def as_pi_streamsets(predictions: Sequence[Prediction], web_id: str, status_web_id: str | None) -> list[PiStream]:
    """The body of `POST streamsets/recorded`: a stream for the value, and one for its status if that has an id."""
    streams = [PiStream(WebId=web_id, Items=[pi_value(item) for item in predictions])]
    if status_web_id is not None:
        statuses = [PiValue(Timestamp=item["timestamp"], Value=item["status"], Good=True) for item in predictions]
        streams.append(PiStream(WebId=status_web_id, Items=statuses))
    return streams
