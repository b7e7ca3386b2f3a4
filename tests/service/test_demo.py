import pytest

from tests.support.processes import Server
from tests.support.servers import eventually
from trimtab_service.client import Client
from trimtab_service.demo.feeder import FAILING_TAG, FAILURE, SOFT_SENSOR, Feeder
from trimtab_service.demo.inbox import open_inbox
from trimtab_service.demo.plant import Plant


def truth(rows):
    plant = Plant()
    for _ in range(rows):
        moment, _ = plant.step(), plant.noise(1)
    return moment.conversion


def test_a_sensor_fails_is_named_once_and_clears_by_itself(tmp_path):
    told = []
    inbox = open_inbox(lambda title, message: title.endswith(SOFT_SENSOR) and told.append((title, message)))
    with Server(data_dir=tmp_path, notify=inbox) as server, Client(server.url) as client:
        plant = Feeder(client, history_rows=1250)

        def after(rows):
            plant.send(rows)
            attention = client.status(SOFT_SENSOR, wait=60)["attention"]
            return client.latest(SOFT_SENSOR), [item.get("tag") for item in attention if item["severity"] != "notice"]

        plant.load_history(lambda done, total: None)
        assert client.validation(SOFT_SENSOR)["verdict"] == "pass"
        assert len(client.forecast(SOFT_SENSOR)["steps"]) >= 30
        assert client.what_if(SOFT_SENSOR, {"FC101 feed flow": 2})["change"] < 0
        before, warned_of = after(FAILURE.start)
        assert (before["status"], warned_of) == ("ok", [])
        latest, warned_of = after(len(FAILURE))
        assert (latest["without"], warned_of) == ([FAILING_TAG], [FAILING_TAG])
        assert latest["value"] == pytest.approx(truth(1250 + FAILURE.stop), abs=1)
        assert latest["upper"] - latest["lower"] > before["upper"] - before["lower"]
        eventually(lambda: told)
        after(50)
        latest, warned_of = after(50)
        assert (latest["status"], latest.get("without"), warned_of) == ("ok", None, [])
        eventually(lambda: len(told) >= 2)
    assert [title for title, _ in told] == [f"Trimtab {state}: {SOFT_SENSOR}" for state in ("warning", "cleared")], told
    assert all(FAILING_TAG in message for _, message in told)
