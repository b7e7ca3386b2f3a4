"""A real Prometheus, with the shipped configuration, scrapes the demo."""

import json
import math
import re

import pytest

from tests.support.monitoring import DEPLOY, prometheus, promtool
from tests.support.processes import Server
from tests.support.servers import eventually, free_port
from trimtab_service.connectors.report import Report, serve_metrics

DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/trimtab.json").read_text())
QUERIES = {
    f"{panel['title']} {target['refId']}": target["expr"]
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", ())
}


@pytest.fixture(scope="module")
def demo():
    with Server(command="demo") as server:
        yield server


@pytest.fixture(scope="module")
def query(demo, tmp_path_factory):
    with prometheus(tmp_path_factory.mktemp("prometheus"), demo.port) as ask:
        eventually(lambda: "The history is loaded" in demo.output, seconds=240)
        yield lambda expression, model=".+": ask(expression.replace("$model", model).replace("$__rate_interval", "2m"))


@pytest.mark.parametrize("name", QUERIES)
def test_every_dashboard_query_returns_data(query, name):
    assert eventually(lambda: [value for _, value in query(QUERIES[name]) if math.isfinite(value)], seconds=10)


def test_the_dashboard_shows_each_model_once_however_many_replicas_there_are(query):
    assert len(query("trimtab_model_info")) == 6
    for expression in QUERIES.values():
        if "$model" in expression:
            for labels, _ in query(expression, "simulated-grade"):
                assert labels["model"] == "simulated-grade"
                assert "instance" not in labels


def test_the_model_menu_lists_the_models(query):
    menu = next(item for item in DASHBOARD["templating"]["list"] if item["name"] == "model")
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", menu["query"]).groups()
    assert len({labels[label] for labels, _ in query(metric)}) == 3


def test_the_drifting_thermocouple_is_named_in_one_alert(query):
    alerts = eventually(lambda: query('ALERTS{alertname="TrimtabSensorDrift", model="simulated-conversion-sable"}'), 10)
    assert [labels["tag"] for labels, _ in alerts] == ["TI104 bed middle"]


def test_promtool_passes_the_metrics(demo, query):
    text = demo.http.get("/metrics").text
    assert "trimtab_mae{" in text
    promtool("check", "metrics", stdin=text)


def test_the_manual_lists_every_metric_and_the_rules_use_no_other(demo):
    served = set(re.findall(r"(?m)^# TYPE (\w+)", demo.http.get("/metrics").text))
    served = {name for name in served if not name.startswith("trimtab_process_")}
    manual = (DEPLOY.parent / "docs/metrics.md").read_text()
    assert set(re.findall(r"(?m)^\| `(trimtab_\w+)`", manual)) == served
    assert set(re.findall(r"trimtab_(?!connector)\w+", (DEPLOY / "prometheus/alerts.yml").read_text())) <= served


def test_a_connectors_failing_sink_is_seen_with_every_metric_that_the_rules_use(tmp_path):
    sink, port = Report("sink", "dcs", "predictions"), free_port()
    sink.failed("job", "The server is away.")
    serve_metrics(f"127.0.0.1:{port}", [sink])
    with prometheus(tmp_path, free_port(), connector_port=port) as ask:
        ((labels, _),) = eventually(lambda: ask('ALERTS{alertname="TrimtabConnectorFailing"}'))
        assert (labels["job"], labels["name"]) == ("trimtab-connector", "dcs")
        for metric in re.findall(r"trimtab_connector_\w+", (DEPLOY / "prometheus/alerts.yml").read_text()):
            assert ask(metric)
