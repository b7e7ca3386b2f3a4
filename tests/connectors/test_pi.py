import subprocess
from datetime import UTC, datetime

import pytest

from tests.connectors.pi_mock import PASSWORD, TIMEOUT, USER, PiMock
from tests.connectors.rig import minute, record_readings, stamp
from tests.support.servers import eventually, program
from trimtab_service.connectors.pi import source

GRID = {"input": {"interval": "1m"}}
POINTS = {"value": "C4", "lower": "C4.LO", "upper": "C4.HI", "status": "C4.STATUS", "heartbeat": "C4.BEAT"}


@pytest.fixture
def pi(monkeypatch):
    monkeypatch.setenv("PI_PASSWORD", PASSWORD)
    with PiMock() as mock:
        yield mock


def entry(pi, **more):
    given = {"kind": "pi", "url": pi.url, "server": "PISRV", "user": USER, "password": {"env": "PI_PASSWORD"}} | more
    return {key: value for key, value in given.items() if value is not None}


def reading(pi, **more):
    return entry(pi, **{"tags": ["A", "B"], "start": stamp(0)} | more)


def test_no_row_gets_a_stale_value_from_a_reply_that_was_cut_refused_or_broken_off(rig, pi, monkeypatch):
    monkeypatch.setattr(source, "PAGE_VALUES", 200)
    rig.trained(**GRID)
    pi.add("A", [(minute(tenth / 10), tenth // 10 % 7) for tenth in range(1191)])
    pi.add("B", [(minute(at), at % 5) for at in range(120)])
    pi.faults = [None, 429, None, "broken off"]
    rig.write([reading(pi)])
    assert rig.catch_up()["pi"].errors == 2
    values = [each["value"] for each in rig.predictions()[60:]]
    assert values == pytest.approx([at % 7 + at % 5 for at in range(120)], abs=0.4)


def test_what_pi_does_not_vouch_for_is_null_and_a_steady_tag_starts_from_its_last_change(rig, pi, monkeypatch):
    rig.model(**GRID)
    doubts = [TIMEOUT, {"Value": 3, "Questionable": True}, {"Value": 3, "Errors": [{"Message": ["Lost"]}]}]
    pi.add("A", [(minute(at), value) for at, value in enumerate([1.5, *doubts, 2.5])])
    pi.add("Column|Pump", [(minute(-900), {"Value": {"Name": "On", "Value": 1, "IsSystem": False}})])
    rig.write([reading(pi, tags={"A": "A", "PUMP": "\\\\PISRV\\Column|Pump", "GONE": "GONE"})])
    sent = record_readings(monkeypatch)
    rig.catch_up()
    assert {tag: list(values.values()) for tag, values in sent.items()} == {
        "A": [1.5, None, None, None, 2.5],
        "PUMP": [1],
        "GONE": [None],
    }


def test_lab_results_that_are_entered_days_later_count(rig, pi):
    rig.trained()
    pi.add("LAB.C4", [(minute(5000), 4.0)])
    rig.write([reading(pi, tags={"target": "LAB.C4"}, labels=True)])
    rig.catch_up()
    pi.add("LAB.C4", [(minute(10), 5.0)])
    assert rig.catch_up()["pi"].count == 1
    assert [label["value"] for label in rig.labels()[60:]] == [4.0, 5.0]


def test_each_prediction_is_written_at_its_time_and_only_a_fresh_one_moves_the_heartbeat(rig, pi):
    rig.trained(input={"ranges": {"A": [0, 10]}})
    rig.client.predict(rig.name, [{"timestamp": stamp(at), "A": a, "B": 1} for at, a in enumerate([1, 99, 2])])
    for role, name in POINTS.items():
        pi.add(name, kind="String" if role == "status" else "Float32")
    pi.faults = [None, 207]
    rig.write(sinks=[entry(pi, **POINTS)])
    assert rig.catch_up()["pi"].errors == 1
    for issued in rig.predictions():
        value, status, upper = (pi.points[name][minute(issued["row"] - 60)] for name in ("C4", "C4.STATUS", "C4.HI"))
        assert status["Value"] == issued["status"]
        assert value["Value"] == ("No Data" if issued["value"] is None else issued["value"])
        assert upper["Value"] == ("No Data" if issued["upper"] is None else issued["upper"])
        assert value["Good"] == (issued["status"] == "ok")
    assert pi.points["C4"][minute(1)]["Questionable"]
    assert pi.points["C4.BEAT"] == {}
    rig.client.predict(rig.name, [{"timestamp": datetime.now(UTC), "A": 1, "B": 1}])
    rig.catch_up()
    assert len(pi.points["C4.BEAT"]) == 1


def test_what_pi_holds_stands_when_a_model_is_made_again(rig, pi):
    for name in POINTS.values():
        pi.add(name)
    rig.write(sinks=[entry(pi, **POINTS)])
    rig.trained()
    rig.client.predict(rig.name, [{"timestamp": stamp(0), "A": 1, "B": 1}])
    rig.catch_up()
    written = dict(pi.points["C4"])
    rig.client.request("DELETE", rig.name)
    rig.model()
    rig.client.predict(rig.name, [{"timestamp": stamp(at), "A": 1, "B": 1} for at in range(2)])
    assert rig.catch_up()["pi"].errors == 0
    assert pi.points["C4"].pop(minute(1))["Value"] == "No Data"
    assert pi.points["C4"] == written


@pytest.mark.parametrize("how", ["file", "client credentials"])
def test_a_token_is_renewed_without_a_restart(rig, pi, how, caplog):
    rig.model(**GRID)
    pi.add("A", [(minute(at), at) for at in range(5)])
    (rig.folder / "token").write_text(f"{pi.token}\n")
    sign_in = {"user": None, "password": None, "token": {"file": "token"}}
    if how != "file":
        sign_in = {"token_url": pi.url.replace("piwebapi", "token")}
    rig.write([reading(pi, tags=["A"], every="50ms", **sign_in)])
    with rig.running() as connector:
        eventually(lambda: connector.reports[0].count == 5)
        pi.token = "token-1"
        if how == "file":
            eventually(lambda: connector.reports[0].failures)
            (rig.folder / "token").write_text(pi.token)
        pi.add("A", [(minute(5), 5)])
        eventually(lambda: connector.reports[0].count >= 6)
    assert "token-" not in caplog.text


def test_the_check_names_an_unknown_tag_a_wrong_password_and_a_missing_grid(rig, pi, monkeypatch):
    rig.model(**GRID)
    rig.client.configure("ungridded", {"task": "regression"})
    pi.add("A", [(minute(0), 1)])
    monkeypatch.setenv("WRONG", "hunter2-hunter2")
    changes = [
        {"tags": ["A"]},
        {},
        {"password": {"env": "WRONG"}},
        {"password": {"env": "UNSET"}},
        {"model": "ungridded"},
    ]
    rig.write([reading(pi, name=f"s{number}", **change) for number, change in enumerate(changes)])
    works, found = zip(*rig.check(), strict=True)
    assert works == (True, False, False, False, False)
    assert "does not have the tags 'B'" in found[1]
    assert "wrong user or password" in found[2]
    assert "denied for Basic ***." in found[2]
    assert "UNSET" in found[3]
    assert "`input.interval`" in found[4]


def test_tls_is_verified_against_the_plants_own_ca(rig, monkeypatch):
    monkeypatch.setenv("PI_PASSWORD", PASSWORD)
    rig.model(**GRID)
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=pi -keyout key.pem -out ca.pem"
    command = [program("openssl"), *make.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=rig.folder, check=True, capture_output=True)
    (rig.folder / "both.pem").write_text("".join((rig.folder / name).read_text() for name in ("key.pem", "ca.pem")))
    with PiMock(rig.folder / "both.pem") as pi:
        pi.add("A")
        rig.write([reading(pi, tags=["A"]), reading(pi, tags=["A"], name="trusting", ca_file="ca.pem")])
        (untrusted, found), (trusted, _) = rig.check()
    assert (untrusted, trusted) == (False, True)
    assert "not trusted" in found
    assert "`ca_file`" in found
