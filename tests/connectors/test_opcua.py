import re
import shutil
import time
import tomllib
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from cryptography import x509

from tests.connectors.opcua_servers import Asyncua, NodeOpcUa, node
from tests.connectors.rig import record_readings
from tests.support.servers import eventually, free_port
from trimtab_service.connectors import jobs
from trimtab_service.connectors.file import load
from trimtab_service.connectors.opcua import history, source
from trimtab_service.connectors.opcua.browse import tag_lines
from trimtab_service.connectors.opcua.certificates import own_identity
from trimtab_service.connectors.state import Memory
from trimtab_service.times import micros_of

TAGS = {role: node(role.upper()) for role in ("value", "lower", "upper", "status", "heartbeat")}


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    server = NodeOpcUa(tmp_path_factory.mktemp("opcua"))
    yield server
    server.kill()


def entry(server, *tags, **more):
    named = {"tags": {tag: node(tag) for tag in tags}} if tags else {}
    return {"kind": "opcua", "endpoint": server.endpoint, "security": "none", **named, **more}


def ago(seconds):
    return datetime.now(UTC) - timedelta(seconds=seconds)


def test_history_comes_before_live_scans_with_no_gap_and_only_good_values_are_numbers(rig, plant, monkeypatch):
    rig.model(input={"interval": "1s"})
    tags = ("FAST", "SLOW", "SETPOINT", "BROKEN", "UNSURE", "RUNNING", "GONE")
    rig.write([entry(plant, *tags, start="10m")])
    sent = record_readings(monkeypatch)
    with rig.running():
        eventually(lambda: list(sent.get("SETPOINT", {}).values()).count(42) >= 2)
    times = list(sent["FAST"])
    assert len(times) > 600
    assert {later - earlier for earlier, later in pairwise(times)} == {10**6}
    assert all(0 <= time / 1e6 - sent["FAST"][time] < 0.25 for time in times[:300])
    assert all(0 <= time / 1e6 - sent["SLOW"][time] < 7 for time in times[:300])
    assert sent["SETPOINT"][times[0]] is None
    assert True in sent["RUNNING"].values()
    assert {value for tag in ("BROKEN", "UNSURE", "GONE") for value in sent[tag].values()} == {None}


def test_history_is_null_where_it_has_a_fault_does_not_reach_or_the_server_was_down(rig, monkeypatch):
    monkeypatch.setattr(history, "PAGE_VALUES", 7)
    rig.model(input={"interval": "1m"})
    first = ago(101 * 60).replace(second=0, microsecond=0)
    minutes = [first + timedelta(minutes=number) for number in range(100)]
    fast = {at: None if at == 20 else at for at in (*range(50), *range(70, 100))}
    server = Asyncua()
    try:
        server.add("FAST", [(minutes[at], value) for at, value in fast.items()])
        server.add("STEADY", [(first - timedelta(days=3), 5), (minutes[80], 6)])
        server.add("SHORT", [(minutes[30], 1)])
        server.say_it_started(minutes[70] - timedelta(seconds=10))
        rig.write([entry(server, "FAST", "STEADY", "SHORT", start=first)])
        sent = record_readings(monkeypatch)
        rig.catch_up()
    finally:
        server.stop()
    got = {tag: [values.get(micros_of(at)) for at in minutes] for tag, values in sent.items()}
    assert got["FAST"] == [fast.get(at) for at in range(100)]
    assert got["STEADY"] == [5] * 50 + [None] * 30 + [6] * 20
    assert got["SHORT"] == [None] * 30 + [1] * 20 + [None] * 50
    assert micros_of(minutes[50]) in sent["STEADY"]


@pytest.fixture(scope="module")
def small_server():
    server = Asyncua()
    server.say_it_started(ago(10**6))
    yield server
    server.stop()


def test_a_restore_gets_its_scans_from_disk_and_the_older_ones_from_history(rig, small_server, monkeypatch):
    monkeypatch.setattr(source, "_KEPT_FOR", 10 * 60 * 10**6)
    first = ago(60 * 60).replace(second=0, microsecond=0)
    small_server.add("KEPT", [(first + timedelta(minutes=at), at) for at in range(63)])
    small_server.leave_out_end_times()
    rig.model(input={"interval": "1m"})
    restore = rig.backed_up()
    rig.write([entry(small_server, "KEPT", start=first)])
    rig.catch_up()
    restore()
    sent = record_readings(monkeypatch)
    rig.catch_up()
    assert list(sent["KEPT"].values())[:60] == list(range(60))
    assert rig.counts()["rows"] >= 60


@pytest.mark.parametrize("refusal", ["BadHistoryOperationUnsupported", "BadInternalError"])
def test_a_server_that_refuses_all_history_is_still_polled(rig, small_server, monkeypatch, caplog, refusal):
    monkeypatch.setattr(jobs, "pause_after", lambda failures: 0.001)
    small_server.add(refusal, [])
    small_server.refuse_history(refusal)
    rig.model(input={"interval": "200ms"})
    rig.write([entry(small_server, refusal, start="10s")])
    sent = record_readings(monkeypatch)
    with rig.running():
        eventually(lambda: list(sent.get(refusal, {}).values()).count(-1) >= 2)
    assert "until now are null" in caplog.text


def test_a_class_reaches_a_flag_only_as_the_file_says(rig, plant, monkeypatch):
    monkeypatch.setattr(jobs, "pause_after", lambda failures: 0.001)
    rig.model(task="classification", batch_size=10)
    known = [{"timestamp": ago(100 - at), "A": at % 2, "target": "fail" if at % 2 else "pass"} for at in range(60)]
    rig.client.predict(rig.name, known)
    rig.counts()
    assert rig.client.predict(rig.name, [{"timestamp": ago(0), "A": 1}])["predictions"][0]["value"] == "fail"
    sink = entry(plant, value=node("FLAG"), status=node("VERDICT"), heartbeat=node("BEAT"))
    rig.write(sinks=[sink])
    assert "cannot hold 'fail'. Say what to write" in str(rig.once()["opcua"].failures)
    assert plant.values("VERDICT") == ["stale"]
    rig.write(sinks=[sink | {"classes": {"pass": True, "fail": False}}])
    rig.catch_up()
    assert plant.values("FLAG") == [False]


def test_the_connectors_certificate_is_no_ca(tmp_path):
    made = x509.load_der_x509_certificate(own_identity(tmp_path).certificate)
    assert not made.extensions.get_extension_for_class(x509.BasicConstraints).value.ca


def test_live_tags_get_only_fresh_predictions_and_never_a_doubtful_one_as_good(rig, plant):
    rig.trained(input={"ranges": {"A": [0, 10]}})
    other = {"name": "other", "value": node("WITH_QUALITY"), "quality": True, "status": node("GOOD")}
    rig.write(sinks=[entry(plant, **TAGS, max_age="1m"), entry(plant, **other, heartbeat=node("BEAT"), max_age="1m")])

    def after(seconds_ago, a, b=1):
        (issued,) = rig.client.predict(rig.name, [{"timestamp": ago(seconds_ago), "A": a, "B": b}])["predictions"]
        rig.catch_up()
        *found, marked = plant.read("VALUE", "UPPER", "STATUS", "GOOD", "HEARTBEAT", "WITH_QUALITY")
        return issued, (*(each.Value.Value for each in found), marked.StatusCode.name)

    assert after(600, 1)[1] == (0, 0, "stale", 0, 0, "BadNoCommunication")
    good, tags = after(3, 2)
    assert tags == (pytest.approx(good["value"]), pytest.approx(good["upper"] or 0), "ok", 1, 62, "Good")
    doubtful, tags = after(2, 99)
    assert (tags[0], *tags[2:]) == (pytest.approx(doubtful["value"]), "out_of_range", 0, 63, "Uncertain")
    assert after(1, None, None)[1][2:] == ("no_data", 0, 63, "BadNoData")


def test_the_check_leads_from_two_strangers_to_a_secure_session(rig, plant, monkeypatch):
    rig.model(input={"interval": "1s"})
    monkeypatch.setenv("UA_PASSWORD", "wrong-password")
    rig.write([entry(plant, "FAST", security="Basic256Sha256", user="operator", password={"env": "UA_PASSWORD"})])

    def refusal():
        ((works, found),) = rig.check()
        assert not works
        return found

    offered, pinned = re.search(r"not trusted yet.* move (.+) to (.+)\.$", refusal()).groups()
    shutil.move(offered, pinned)
    (own,) = re.search(r"Put (.+) among its trusted certificates", refusal()).groups()
    (rejected,) = (plant.folder / "pki/rejected").iterdir()
    shutil.move(rejected, plant.folder / "pki/trusted/certs")
    eventually(lambda: "refused the user or password" in refusal())
    monkeypatch.setenv("UA_PASSWORD", "sw0rdfish-42")
    assert rig.check()[0][0]

    as_user = {"user_certificate": own, "user_key": own.replace(".der", "-key.pem")}
    rig.write([entry(plant, "FAST", security="Basic256Sha256", **as_user)])
    assert rig.check()[0][0]
    shutil.copy(own, pinned)
    assert "not the one that was trusted" in refusal()


def test_the_check_names_unknown_and_locked_tags_and_browsing_lists_the_known(rig, plant):
    rig.model(input={"interval": "1s"})
    sources = [entry(plant, "FAST", "GONE"), entry(plant, "FAST", name="strict", security="Aes256Sha256RsaPss")]
    rig.write(sources, [entry(plant, **TAGS | {"value": node("LOCKED")})])
    works, found = zip(*rig.check(), strict=True)
    assert not any(works)
    assert "'GONE'" in found[0]
    assert "but Basic256Sha256, none" in found[1]
    assert "does not let this user write to `value`" in found[2]
    listed = tomllib.loads("\n".join(tag_lines(load(rig.file).sources[0], rig.folder)))
    assert listed.items() >= {tag: node(tag) for tag in ("FAST", "SETPOINT", "STATUS")}.items()


def test_scans_wait_on_disk_while_the_service_is_away_and_across_a_restart(rig, plant):
    rig.model(input={"interval": "500ms"})
    rig.write([entry(plant, "SETPOINT")])
    rig.catch_up()
    rig.write([entry(plant, "SETPOINT")], url=f"http://127.0.0.1:{free_port()}")
    with rig.running() as connector:
        scanned = Memory(connector._state, f"source opcua opcua the model {rig.name} None")
        waiting = eventually(
            lambda: len(scans := scanned.oldest_scans(100, scanned.get("sent_through"))) >= 5 and scans
        )
    rig.write([entry(plant, "SETPOINT")])
    with pytest.MonkeyPatch.context() as patch:
        sent = record_readings(patch)
        rig.catch_up()
    assert {"SETPOINT": 42} in [scan for _, scan in waiting]
    assert all(sent["SETPOINT"][time] == scan["SETPOINT"] for time, scan in waiting)


def test_a_killed_server_is_null_and_not_its_last_number_and_the_heartbeat_stops(rig, plant, monkeypatch):
    rig.model(input={"interval": "500ms"})
    known = [{"timestamp": ago(100 - at), "SETPOINT": at, "target": at} for at in range(60)]
    rig.client.predict(rig.name, known)
    rig.counts()
    rig.write([entry(plant, "SETPOINT")], [{"name": "out", "kind": "sql", "database": "sqlite:///plant.db"}])
    sent = record_readings(monkeypatch)

    def written(count):
        eventually(lambda: connector.reports[1].count >= count)
        return rig.sql("select * from trimtab_heartbeats")

    with rig.running() as connector:
        eventually(lambda: len(sent.get("SETPOINT", ())) >= 3)
        plant.kill()
        killed = time.time()
        eventually(
            lambda: (
                (latest := rig.client.latest(rig.name))["status"] == "no_data"
                and latest["age_seconds"] < time.time() - killed
            )
        )
        rows = rig.client.latest(rig.name)["row"] + 1
        beat = written(rows)
        assert written(rows + 1) == beat
        restarted = time.time()
        plant.start()
        eventually(lambda: written(0) != beat)
    assert {value for at, value in sent["SETPOINT"].items() if killed < at / 1e6 < restarted} == {None}
