import re

import pytest
import yaml

from tests.support.monitoring import DEPLOY, promtool
from trimtab.warnings import catalogue
from trimtab.warnings.catalogue import Finding
from trimtab_service.api.metrics import RequestMetrics, exposition
from trimtab_service.core.queries.status import Member
from trimtab_service.core.warnings.attention import attention, recent_errors
from trimtab_service.storage.records import ModelView, Work

RULES = DEPLOY / "prometheus/alerts.yml"
ALERTS = [rule["alert"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]
SEVERITIES = {"notice": "info", "warning": "warning", "critical": "critical"}


def scores(ours, theirs, name="mae", scored=100):
    return {"metrics": {"recent": {name: ours, "scored": scored, "baselines": {"last_label": theirs}}}}


def alarm(kind, tag=None):
    return {"inputs": {"t2": 0, "spe": 0, "tags": [], "alarms": [{"alarm": kind, "tag": tag, "message": ""}]}}


def label_free(needs_labels):
    state = {"source": "tracker", "needs_labels": needs_labels}
    return {"mode": "label_free", "label_free": state, "feed": {"rows_since_label": 201}}


# Changes to a healthy model's status, on both sides of each threshold.
STATES = [
    {},
    {"error": "It failed."},
    {"feed": {"frozen_tags": ["TI104"]}},
    *({"feed": {"age_seconds": age}} for age in (900, 901)),
    *({"feed": {"rows_since_label": rows}} for rows in (200, 201)),
    {"version": 0, "feed": {"rows_since_label": 201}},
    *({"pending": catalogue.BACKLOG + more} for more in (0, 1)),
    {"pending": catalogue.BACKLOG + 1, "mode": "rebuilding"},
    *(scores(catalogue.WORSE_RATIO + more, 1) for more in (-0.001, 0.001)),
    *(scores(9, 1, scored=catalogue.WORSE_LABELS - fewer) for fewer in (0, 1)),
    scores(1e-12, 0),
    scores(1, None),
    *(scores(accuracy, 0.9, "accuracy") for accuracy in (0.855, 0.857)),
    *(label_free(needs_labels) for needs_labels in (False, True)),
    *(alarm(kind) for kind in ("t2", "spe", "error")),
    alarm("tag", "TI104"),
    {"findings": [{"kind": "faulty_tag", "tag": "TI104", "reason": "stuck"}]},
    {"findings": [{"kind": "no_data", "tag": None, "reason": ""}]},
]


def changed(model, changes):
    return model | changes | {part: model[part] | changes.get(part, {}) for part in ("feed", "metrics")}


def situation(model):
    feed = model["feed"]
    scored, recent_error, holding_error = recent_errors(model)
    return catalogue.Situation(
        silent_seconds=feed["age_seconds"] or 0,
        stale_after_seconds=feed["stale_after_seconds"],
        frozen_tags=feed["frozen_tags"],
        has_version=bool(model["version"]),
        learned=model["counts"]["learned"],
        rows_since_label=feed["rows_since_label"],
        labels_overdue_after_rows=feed["labels_overdue_after_rows"],
        manages_without_labels=model["mode"] == "label_free" and not model["label_free"]["needs_labels"],
        scored=scored,
        recent_error=recent_error,
        holding_error=holding_error,
        failure=model["error"],
        pending=model["pending"],
        catching_up=model["mode"] == "rebuilding",
    )


def test_the_rules_pass_their_unit_tests():
    promtool("test", "rules", RULES.with_suffix(".test.yml"))


@pytest.mark.parametrize("alert", ALERTS)
def test_each_alert_is_tested_and_explained(alert):
    assert alert in RULES.with_suffix(".test.yml").read_text()
    assert f"| `{alert}` |" in (DEPLOY.parent / "docs/monitoring.md").read_text()


def test_alerts_agree_with_what_a_model_says_needs_attention(service, tmp_path):
    healthy = service.http.put("/v1/models/healthy", json={"task": "regression"}).json()
    healthy |= {"version": 1, "counts": healthy["counts"] | {"learned": 10}}
    models = [changed(healthy, state | {"name": f"m{number}"}) for number, state in enumerate(STATES)]
    for model in models:
        model["attention"] = attention(situation(model), [Finding(**one) for one in model.get("findings", ())])
    members = [Member(ModelView(None, Work(0, 0, 0, None, {}), None), model) for model in models]
    lines = re.findall(r"(?m)^(trimtab_\w+\{.*model=.*\}) (\S+)$", exposition(members, [], RequestMetrics()).decode())
    # The worker keeps working, so that a backlog is not also a stall.
    series = [{"series": name, "values": f"{float(value):.15f}+{int('examined' in name)}x35"} for name, value in lines]
    expected = [
        {"labels": f'{{model="{model["name"]}", severity="{SEVERITIES[item["severity"]]}"}}', "value": 1}
        for model in models
        for item in [*model["attention"], *({"severity": "notice"} for _ in (model["inputs"] or {}).get("alarms", ()))]
    ]
    assert len(expected) == 16
    firing = 'count by (model, severity) (ALERTS{alertstate="firing", model!=""})'
    question = {"expr": firing, "eval_time": "35m", "exp_samples": expected}
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [question]}
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yml")
