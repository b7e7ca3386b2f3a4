import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from tests.support.monitoring import prometheus, promtool
from tests.support.servers import eventually

AWKWARD = ['a"} 1\ntrimtab_forged{b="c', "back\\slash\\", "°C {{ $value }} <b>", "x # HELP"]


def feed(service, name, config, rows):
    path = f"/v1/models/{name}"
    for reply in (service.http.put(path, json=config), service.http.post(f"{path}/batches", json={"rows": rows})):
        assert reply.is_success, reply.text
    return service.http.get(path, params={"wait": 80}).json()


def samples(service, model):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    return [sample for family in families for sample in family.samples if sample.labels.get("model") == model]


def test_metrics_need_a_key_once_there_is_one(service):
    url = f"{service.url}/metrics"
    assert httpx.get(url).status_code == 401
    assert httpx.get(url, headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert "trimtab_build_info" in httpx.get(url, headers={"Authorization": f"Bearer {service.read_key}"}).text


def test_awkward_names_reach_prometheus_as_label_values(service, tmp_path):
    config = {"task": "classification", "algorithm": "dwm", "input": {"frozen_after": 5}}
    random = np.random.default_rng(0)
    rows = [
        dict(zip(AWKWARD, random.normal(row % 4, 0.1, 4).tolist(), strict=True)) | {"target": AWKWARD[row % 4]}
        for row in range(200)
    ]
    with prometheus(tmp_path, service.port, service.read_key) as query:
        feed(service, "awkward", config, rows[:100])
        feed(service, "awkward", config, rows[100:])
        feed(service, "awkward", config, [dict.fromkeys(AWKWARD, 1.0)] * 10)
        promtool("check", "metrics", stdin=service.http.get("/metrics").text)

        frozen = eventually(lambda: query('trimtab_tag_frozen{model="awkward"}'), 20)
        recalled = {labels["class"] for labels, _ in query('trimtab_class_recall{model="awkward"}')}
        assert {labels["tag"] for labels, _ in frozen} == recalled == {" ".join(name.split()) for name in AWKWARD}
        assert not query("trimtab_forged")


def test_series_stay_few_however_many_tags_and_classes_there_are(service):
    config = {"task": "classification", "algorithm": "dwm", "input": {"frozen_after": 5}}
    random, tags = np.random.default_rng(0), [f"tag{number}" for number in range(40)]

    def send(values, labelled):
        rows = [dict(zip(tags, row, strict=True)) for row in values.tolist()]
        feed(
            service,
            "wide",
            config,
            [row | {"target": f"c{n % 30}"} for n, row in enumerate(rows)] if labelled else rows,
        )

    def count(metric):
        return sum(sample.name == metric for sample in samples(service, "wide"))

    send(random.normal(size=(300, 40)), labelled=True)
    send(random.normal(size=(100, 40)), labelled=True)
    assert count("trimtab_class_recall") == 20
    assert count("trimtab_tag_drift_ratio") == 0

    send(random.normal(10, size=(100, 40)), labelled=False)
    send(np.ones((10, 40)), labelled=False)
    assert count("trimtab_tag_drift_ratio") == count("trimtab_tag_frozen") == 5


def test_a_shutdown_shows_in_the_metrics(service):
    config = {"task": "regression", "input": {"running": {"tag": "feed", "above": 10}}}
    for flow, running in ((50, 1), (0, 0)):
        feed(service, "stopping", config, [{"feed": flow}])
        assert [sample.value for sample in samples(service, "stopping") if sample.name == "trimtab_running"] == [
            running
        ]


def test_unknown_paths_and_methods_add_no_series(service):
    service.http.request("PURGE", "/v1/nothing-here")
    text = service.http.get("/metrics").text
    assert 'method="other"' in text
    assert "PURGE" not in text
    assert "nothing-here" not in text
