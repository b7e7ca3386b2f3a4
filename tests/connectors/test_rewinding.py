"""When the service loses what it was sent, the sources send it again and the plant's record stands."""

import pytest

from tests.connectors.rig import stamp
from tests.support.servers import eventually
from trimtab_service.client import Bookmark, ServiceError
from trimtab_service.connectors import clock, target
from trimtab_service.connectors.state import Progress, State
from trimtab_service.times import DAY, HOUR

SQL = {"kind": "sql", "database": "sqlite:///plant.db"}
HISTORY = SQL | {"query": "select * from history where timestamp > :since order by 1", "every": "50ms", "overlap": "1m"}
LAB = {"kind": "folder", "path": ".", "pattern": "*.csv", "labels": True, "settle": "0s"}


def add(rig, minutes):
    (rig.folder / f"{minutes[0]}.csv").write_text(
        f"sampled_at,result\n{stamp(minutes[0])},{minutes[0] % 7 + minutes[0] % 5}\n"
    )
    rig.sql("create table if not exists history (timestamp, A, B)")
    rig.sql("insert into history values (?, ?, ?)", [(stamp(at), at % 7, at % 5) for at in minutes])


def test_a_restore_under_a_running_connector_leaves_no_gap_and_sends_little_again(rig, monkeypatch):
    # So that only the refusal of the next delivery can show the restore.
    monkeypatch.setattr(target, "_VERIFY_SECONDS", 10**6)
    rig.trained(input={"interval": "1m"})
    rig.write([HISTORY, LAB], [SQL | {"name": "out"}])

    def has(rows):
        eventually(lambda: (counts := rig.counts())["rows"] == 60 + rows and counts["labels"] == 60 + rows // 100)
        eventually(lambda: connector.reports[2].newest == clock.parsed(stamp(rows - 1)))

    add(rig, range(100))
    with rig.running() as connector:
        has(100)
        restore = rig.backed_up()
        now = clock.now
        monkeypatch.setattr(clock, "now", lambda: now() + HOUR)
        add(rig, range(100, 200))
        has(200)
        written = rig.sql("select * from trimtab_predictions")
        restore()
        add(rig, range(200, 300))
        has(300)
    values = [each["value"] for each in rig.predictions()[60:]]
    assert values == pytest.approx([at % 7 + at % 5 for at in range(300)], abs=0.4)
    assert rig.sql("select * from trimtab_predictions")[: len(written)] == written
    assert connector.reports[0].count < 410


def test_a_model_that_is_made_again_is_fed_although_nothing_new_comes(rig, monkeypatch):
    monkeypatch.setattr(target, "_VERIFY_SECONDS", 0.05)
    rig.model()
    add(rig, range(100))
    rig.write([HISTORY, LAB])
    with rig.running():
        eventually(lambda: rig.counts()["rows"] == 100)
        rig.client.request("DELETE", rig.name)
        rig.model()
        eventually(lambda: (counts := rig.counts())["rows"] == 100 and counts["labels"] == 1)


def test_a_delivery_that_follows_a_missing_one_stores_nothing(rig):
    rig.model()
    rig.client.predict(rig.name, [{"timestamp": stamp(0), "A": 1}], bookmark=Bookmark("me", 5, 0))
    for send in (rig.client.predict, rig.client.label):
        with pytest.raises(ServiceError, match="the last one here is 5") as refusal:
            send(
                rig.name,
                [{"timestamp": stamp(1), "A": 1} if send == rig.client.predict else {"row": 0, "value": 1}],
                bookmark=Bookmark("me", 7, 6),
            )
        assert refusal.value.status == 412
    assert (rig.counts()["rows"], rig.counts()["labels"]) == (1, 0)
    assert rig.client.call("GET", f"/v1/models/{rig.name}/senders/me")["delivery"] == 5


@pytest.mark.parametrize(
    ("has", "expected"), [(100 * DAY + 9, "last"), (100 * DAY, "yesterday"), (99 * DAY, "yesterday"), (DAY, "origin")]
)
def test_a_note_goes_back_to_a_value_that_counts_on_nothing_that_is_lost(has, expected):
    state, deliveries = State(None), [0]
    memory = Progress(state, "source", "the feed", lambda: deliveries[-1])
    memory.mark_origin("position", "origin")
    for delivery, value in {DAY: "pruned", 99 * DAY: "yesterday", 100 * DAY: "thinned", 100 * DAY + 9: "last"}.items():
        deliveries.append(delivery)
        memory.mark("position", value)
    assert not state.rewind("another feed", 0)
    assert state.rewind("the feed", has) == (expected != "last")
    assert memory.get("position") == expected
    state.close()
