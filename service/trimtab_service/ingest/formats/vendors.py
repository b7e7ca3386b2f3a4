"""The replies of Aspen IP.21 and Canary. A reply that reports errors still gives the readings it has."""

from typing import Any

from trimtab.base.readings import Events
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.formats.replies import Reply


def read_ip21(body: dict[str, Any], context: Context) -> Events:
    readings = Reply(context, "ip21")
    for stream in readings.objects(body["data"]):
        name = stream.get("n", stream.get("name"))
        readings.complain(name, stream.get("es"))
        for sample in readings.objects(stream.get("samples")):
            if sample.get("er"):
                readings.complain(name, sample.get("es") or sample["er"])
            if "t" in sample or not sample.get("er"):
                readings.add(name, sample.get("t"), None if sample.get("er") else sample.get("v"), sample.get("l"))
    return readings.events()


def read_canary(body: dict[str, Any], context: Context) -> Events:
    readings = Reply(context, "opc-da")
    status = body.get("statusCode", "Good")
    readings.complain(None, body.get("errors") or (status != "Good" and status))
    if body.get("continuation"):
        context.warn("partial_reply", "Canary has more data than this reply holds. Ask again with its `continuation`.")
    unflagged = 0
    for name, samples in body["data"].items() if isinstance(body.get("data"), dict) else ():
        for sample in readings.objects(samples):
            unflagged += "q" not in sample
            readings.add(name, sample.get("t"), sample.get("v"), sample.get("q"))
    message = "These readings have no quality, so bad ones pass for good. Ask Canary with `includeQuality`."
    context.warn("no_quality", message, unflagged)
    return readings.events()
