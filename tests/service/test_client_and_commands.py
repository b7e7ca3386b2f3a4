import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

from tests.support.api import Remote
from tests.support.feeds import labelled, minute, plant
from tests.support.servers import free_port
from trimtab.base.errors import TrimtabError
from trimtab_service.cli.main import app
from trimtab_service.client import Client, ServiceError

ROWS, LABELS = plant(200)


def run(*arguments, **environment):
    done = CliRunner().invoke(app, list(map(str, arguments)), env=environment, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_the_client_takes_pandas_and_polars_frames(server):
    name = Remote(server).name
    frame = pd.DataFrame(ROWS[:60]).astype({"timestamp": "datetime64[ns, UTC]", "a": "Float64"}).set_index("timestamp")
    frame.iloc[5, 0] = pd.NA
    with Client(server.url) as client:
        client.configure(name, {"task": "regression"})
        assert client.predict(name, frame)["predictions"][59]["timestamp"] == minute(59)
        assert client.label(name, pd.DataFrame({"value": LABELS[:60]}, frame.index))["accepted"] == 60
        assert client.status(name, wait=60)["config"]["features"] == ["a", "b", "c"]
        later = pl.DataFrame(ROWS[60:70]).with_columns(pl.col("timestamp").str.to_datetime(time_zone="UTC"))
        issued = client.predict(name, later)["predictions"]
        assert [item["value"] for item in issued] == pytest.approx(LABELS[60:70], abs=1)
        assert list(client.predictions(name, start=later["timestamp"][0])) == issued
        with pytest.raises(ServiceError, match="no row 99") as refused:
            client.label(name, [{"row": 99, "value": 1}])
        assert refused.value.status == 422


def test_a_lost_reply_is_retried_without_doubling_rows(server):
    model, passed_on = Remote(server, {"task": "regression"}), []

    class LosesTheFirstReply(BaseHTTPRequestHandler):
        def do_POST(self):
            reply = httpx.post(server.url + self.path, content=self.rfile.read(int(self.headers["Content-Length"])))
            passed_on.append(reply)
            if len(passed_on) > 1:
                self.send_response(200)
                self.end_headers()
                self.wfile.write(reply.content)

    with HTTPServer(("127.0.0.1", 0), LosesTheFirstReply) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        with Client(f"http://127.0.0.1:{proxy.server_port}") as client:
            assert client.predict(model.name, [{"a": 1}])["predictions"][0]["row"] == 0
        proxy.shutdown()
    assert (len(passed_on), model.settle()["counts"]["rows"]) == (2, 1)


def test_an_absent_service_is_named():
    with pytest.raises(TrimtabError, match=r"127\.0\.0\.1.*cannot be reached"):
        run("status", "any", "--url", f"http://127.0.0.1:{free_port()}")


def test_change_control_from_the_command_line(server):
    model = Remote(server, {"task": "regression"})
    model.teach(ROWS[:151], [*LABELS[:150], 500])

    def command(*arguments):
        words = 2 if arguments[0] == "challengers" else 1
        said = run(*arguments[:words], model.name, *arguments[words:], TRIMTAB_URL=server.url)
        model.settle()
        return said

    held = command("status").split("Held label ")[1].split(":")[0]
    command("discard", held, "--reason", "a slip")
    assert "mode: frozen" in command("freeze", "--reason", "service")
    command("rollback", "--version", 2, "--reason", "bad labs")
    assert "rollback    serving" in command("versions")
    command("resume", "--reason", "done")
    command("exclude", "--start", minute(5), "--end", minute(9), "--reason", "a trial")
    command("include", command("status").split("Exclusion ")[1].split(":")[0], "--reason", "no trial")
    command("challengers", "add", "sable", "--set", "algorithm=sable")
    assert "mae" in command("challengers", "list")
    command("challengers", "promote", "sable", "--reason", "a try")
    command("challengers", "remove", "previous")
    audit = command("audit").splitlines()
    assert (len(audit), audit[-4].endswith("Reason: bad labs")) == (10, True)


def test_backup_and_restore_while_the_service_runs(server, tmp_path):
    model = Remote(server, {"task": "regression"})
    model.teach(ROWS[:100], LABELS[:100])
    where = {f"TRIMTAB_{name.upper()}": str(value) for name, value in server.settings.items()}
    run("backup", tmp_path / "backup", **where)
    expected = model.teach(ROWS[100:], LABELS[100:])
    run("restore", tmp_path / "backup", "--replace", **where)
    assert model.settle()["counts"]["rows"] == 100
    assert model.teach(ROWS[100:], LABELS[100:]) == expected


def test_backtest_prints_words_or_json_and_names_what_is_missing(tmp_path):
    file = tmp_path / "plant.csv"
    pl.DataFrame(labelled(ROWS, LABELS)).write_csv(file)
    summary = json.loads(run("backtest", file, "--set", "task=regression", "--json"))
    assert summary["rows_scored"] == 150
    assert summary["mae"] < summary["baselines"]["last_label"]
    assert "Static model with bias update" in run("backtest", file, "--set", "task=regression", "--label-every", 1)
    with pytest.raises(TrimtabError, match="task=regression"):
        run("backtest", file)
    with pytest.raises(TrimtabError, match="Set `target` to one of a, b, c"):
        run("backtest", file, "--set", "task=regression", "--set", "target=C4")


def test_a_replay_creates_a_model_but_never_changes_its_settings(server, tmp_path):
    name, export, config = Remote(server).name, tmp_path / "export.csv", tmp_path / "model.json"
    config.write_text(json.dumps({"task": "regression", "input": {"timezone": "UTC"}}))
    replay = ["replay", export, "--config", config, "--model", name, "--url", server.url]
    with Client(server.url) as client:
        pd.DataFrame(labelled(ROWS, LABELS)[:100]).to_csv(export, index=False)
        run(*replay)
        before = client.configure(name, client.status(name)["config"] | {"approval": True})
        pd.DataFrame(labelled(ROWS, LABELS)).to_csv(export, index=False)
        with pytest.raises(TrimtabError, match=r"differs from these settings in input\.timezone\. .* nothing was sent"):
            run(*replay, "--set", "input.timezone=Asia/Tokyo")
        assert client.status(name)["counts"]["rows"] == 100
        run(*replay)
        after = client.status(name)
        assert (after["config"], after["version"], after["counts"]["rows"]) == (
            before["config"],
            before["version"],
            200,
        )
        with pytest.raises(ServiceError, match="already a model"):
            client.create(name, {"task": "regression"})


def test_a_replay_into_a_shared_feed_reads_the_file_as_the_feed_does(server, tmp_path):
    name, export, config = Remote(server).name, tmp_path / "export.csv", tmp_path / "feed.json"
    config.write_text(json.dumps({"input": {"missing": [-9999]}}))
    run("feeds", "configure", name, "--set", "input.timezone=Asia/Tokyo", "--url", server.url)
    run("feeds", "configure", name, "--config", config, "--url", server.url)
    export.write_text("timestamp,TI104 [K],C4 [%]\n2025-03-04 09:00,300,1\n")
    run("feeds", "send", name, "--readings", export, "--url", server.url)
    export.write_text("timestamp,TI104 [K],C4 [%]\n2025-03-04 09:01,301,2\n")
    settings = ["task=regression", "target=C4", 'features=["TI104"]', f"feed={name}"]
    run("replay", export, "--model", name, "--url", server.url, *(f"--set={each}" for each in settings))
    with Client(server.url) as client:
        tags = [(tag["name"], tag["value"], tag["timestamp"]) for tag in client.feed_status(name)["tags"]]
        assert tags == [("TI104 [K]", 301, minute(1)), ("C4 [%]", 2, minute(1))]
        assert client.status(name)["counts"]["labels"] == 2
