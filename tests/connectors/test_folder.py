import gzip
import os
import time

import pytest

from tests.connectors.rig import stamp
from tests.support.servers import eventually
from trimtab_service.connectors import clock
from trimtab_service.connectors.folder.lines import finished_lines
from trimtab_service.times import HOUR

FOLDER = {"kind": "folder", "path": "drop", "settle": "100ms"}


@pytest.fixture
def drop(rig):
    (rig.folder / "drop").mkdir()
    return rig.folder / "drop"


def readings(minutes):
    return "timestamp,A,B\n" + "".join(f"{stamp(at)},{at % 7},{at % 5}\n" for at in minutes)


def test_a_file_that_is_written_slowly_is_never_read_from_the_middle_of_a_number(rig, drop):
    rig.model()
    rig.write([FOLDER | {"labels": True, "settle": "500ms"}])
    with rig.running() as connector, (drop / "lab.csv").open("w", buffering=1) as file:
        for part in ("sampled_at,", "result\n", f"{stamp(0)},", "14"):
            file.write(part)
            file.flush()
            time.sleep(0.1)
        time.sleep(1.2)
        file.write("8.25\n")
        eventually(lambda: connector.reports[0].count)
    assert [(label["value"], label["revisions"]) for label in rig.labels()] == [(148.25, 0)]


def test_a_bad_file_is_set_aside_with_the_reason_and_the_rest_go_oldest_first(rig, drop):
    rig.model(input={"interval": "1m"})
    files = {
        "z.csv": readings(range(10)).encode(),
        "bad.csv": b"timestamp,A,A\n2025-04-30T00:00Z,1,2\n",
        "a.csv.gz": gzip.compress(readings(range(10, 20)).encode()),
        "no last line end.CSV": readings(range(20, 30)).encode().strip(),
        "~$open.xlsx": b"lock",
        "next.csv.tmp": b"half",
        "empty.csv": b"",
    }
    for age, (name, content) in enumerate(files.items()):
        (drop / name).write_bytes(content)
        os.utime(drop / name, (1e9 + age, 1e9 + age))
    rig.write([FOLDER])
    report = rig.catch_up()["folder"]
    assert (report.count, report.set_aside) == (3, 1)
    assert [each["timestamp"] for each in rig.predictions()] == [stamp(at) for at in range(30)]
    assert "'A'" in (drop / "rejected/bad.csv.reason.txt").read_text()
    assert not (drop / "bad.csv").exists()

    (drop / "bad.csv").write_bytes(b"\x00\x01\x02\n")
    assert rig.catch_up()["folder"].count == 0
    assert (drop / "rejected/bad.csv").read_bytes() == files["bad.csv"]
    assert (drop / "rejected/2-bad.csv").read_bytes() == (drop / "bad.csv").read_bytes()


def test_a_file_that_grows_and_one_without_times_that_comes_twice_count_once(rig, drop):
    rig.model()
    rig.write([FOLDER])
    for rows in (5, 9):
        (drop / "today.csv").write_text(readings(range(rows)))
        rig.catch_up()
    assert rig.counts()["rows"] == 9

    rig.name += "-untimed"
    rig.model()
    rig.write([FOLDER | {"pattern": "*.txt"}])
    for name in ("first.txt", "copy.txt"):
        (drop / name).write_text("A,B\n1,2\n3,4\n")
        rig.catch_up()
    assert rig.counts()["rows"] == 2
    for more in ("5,6\n", "5,6\n5,6\n"):
        (drop / "first.txt").write_text(f"A,B\n1,2\n3,4\n{more}")
        rig.catch_up()
    assert rig.counts()["rows"] == 4


def test_a_new_file_with_only_its_header_stays_with_its_logger(rig, drop):
    rig.model()
    (rig.folder / "lab").mkdir()
    rig.write([FOLDER, FOLDER | {"name": "lab", "path": "lab", "labels": True}])
    with (
        (drop / "today.csv").open("w", buffering=1) as log,
        (rig.folder / "lab/today.csv").open("w", buffering=1) as lab,
    ):
        log.write("timestamp,A,B\n")
        lab.write("sampled_at,result\n")
        assert [report.set_aside for report in rig.catch_up().values()] == [0, 0]
        log.write(f"{stamp(0)},1,2\n")
        lab.write(f"{stamp(0)},3\n")
        rig.catch_up()
    assert (rig.counts()["rows"], rig.counts()["labels"]) == (1, 1)
    assert [path.name for path in drop.iterdir()] == ["today.csv"]


@pytest.mark.parametrize("ending", ["finished", "newer file", "an hour"])
def test_an_unfinished_last_line_waits_and_says_so(rig, drop, caplog, monkeypatch, ending):
    rig.model()
    rig.write([FOLDER | {"labels": True}])
    (drop / "other.csv").write_text(f"sampled_at,result\n{stamp(0)},1\n")
    (drop / "lab.csv").write_text(f"sampled_at,result\n{stamp(1)},2\n{stamp(2)},9")
    rig.catch_up()
    # A second logger that writes on is no sign that the first has ended.
    (drop / "other.csv").write_text(f"sampled_at,result\n{stamp(0)},1.0\n")
    rig.catch_up()
    assert [label["value"] for label in rig.labels()] == [1, 2]
    assert "The last line of 'lab.csv' is unfinished" in caplog.text
    if ending == "finished":
        (drop / "lab.csv").write_text((drop / "lab.csv").read_text() + "7.9\n")
    elif ending == "newer file":
        (drop / "next.csv").write_text("sampled_at,result\n")
    else:
        monkeypatch.setattr(clock, "now", lambda: time.time_ns() // 1000 + HOUR)
    rig.catch_up()
    assert [label["value"] for label in rig.labels()] == [1, 2, 97.9 if ending == "finished" else 9]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_no_cut_of_a_text_gives_half_a_line(encoding, end):
    lines = [("\ufeff" if encoding == "utf-16-be" else "") + "time,T [°C]", "1,97.9", "2,98.1"]
    whole = "".join(line + end for line in lines).encode(encoding)
    for size in range(len(whole) + 1):
        found = finished_lines(whole[:size]).decode(encoding, errors="ignore").splitlines()
        assert found == lines[: len(found)]
    assert finished_lines(whole + b"\0\0").startswith(whole)


def test_a_file_that_never_stops_growing_is_sent_as_it_grows(rig, drop):
    rig.model()
    rig.write([FOLDER | {"settle": "300ms"}])
    with rig.running(), (drop / "today.csv").open("w", buffering=1) as log:
        log.write("timestamp,A\n")
        minutes = iter(range(10**6))

        def has_rows():
            log.write(f"{stamp(next(minutes))},1\n")
            return rig.client.status(rig.name)["counts"]["rows"]

        first = eventually(has_rows)
        eventually(lambda: has_rows() > first)


def test_a_refused_file_is_read_again_when_the_settings_change(rig, drop):
    rig.model()
    rig.write([FOLDER])
    (drop / "export.csv").write_text("timestamp,A\n30 of 04 in 2025 10:00,1\n")
    assert [rig.catch_up()["folder"].set_aside for _ in range(2)] == [1, 0]
    rig.model(input={"time_format": "%d of %m in %Y %H:%M"})
    rig.catch_up()
    assert rig.counts()["rows"] == 1


def test_no_file_is_blamed_for_a_missing_model(rig, drop):
    (drop / "good.csv").write_text(readings(range(5)))
    rig.write([FOLDER])
    assert rig.once()["folder"].failures
    rig.model()
    assert rig.catch_up()["folder"].count == 1
