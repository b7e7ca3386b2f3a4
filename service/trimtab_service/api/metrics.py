"""Prometheus metrics. A model's are read from SQL at each scrape, so every replica reports the same."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from itertools import accumulate

from prometheus_client import (
    CollectorRegistry,
    Histogram,
    Info,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client import Counter as PrometheusCounter
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trimtab_service.core.advance.compute import LATENCY_BOUNDS
from trimtab_service.core.queries.feeds import FeedStatus
from trimtab_service.core.queries.status import Member
from trimtab_service.core.shapes.status import ModelStatus
from trimtab_service.core.warnings.attention import warnings_among

_MOST_TAGS, _MOST_CLASSES = 5, 20
# Tags below this take turns as the worst by chance, and each turn would leave Prometheus one more series.
_LEAST_TAG_DRIFT = 0.5
_HEALTH = ("ok", "notice", "warning", "critical")
_ALARMS = ("t2", "spe", "tag", "error")
_METHODS = ("GET", "PUT", "POST", "DELETE")
_HELP = {
    "model_info": "Always 1; the labels say what the model is.",
    "model_mode": "Always 1; the label says what the model is doing.",
    "model_health": "0 is ok, 1 a notice, 2 a warning and 3 critical.",
    "model_version": "The version that is served.",
    "model_frozen": "1 while the model is frozen.",
    "rows_total": "Rows predicted.",
    "predictions_total": "Predictions that the worker has examined, by status.",
    "warning": "Always 1; the labels say which warning stands, and whether it is open, acknowledged or shelved.",
    "labels": "Labels on file.",
    "learned_labels": "Labels that the served version has learned.",
    "backlog_events": "Events that the worker has not examined.",
    "examined_events_total": "Events that the worker has examined.",
    "waiting_labels": "Labels that wait, by what for.",
    "scored_labels": "Labels that the window's figures cover.",
    "mae": "Mean absolute error of the issued predictions.",
    "expected_error": "The mean absolute error to expect now, or a classifier's share of wrong answers.",
    "rmse": "Root mean squared error of the issued predictions.",
    "interval_coverage": "Share of labels inside their prediction interval.",
    "accuracy": "Share of labels whose class was predicted.",
    "baseline_mae": "Mean absolute error without a model, at the real label delay.",
    "baseline_accuracy": "Accuracy without a model, at the real label delay.",
    "class_recall": f"Share of a class's labels that were caught, for the {_MOST_CLASSES} worst classes.",
    "running": "1 while the running condition holds.",
    "feed_age_seconds": "Time since readings last came.",
    "feed_stale_after_seconds": "The feed age that counts as stale, from the feed's own pace.",
    "label_age_seconds": "Time since a label last came.",
    "rows_since_label": "Running rows since a label last came.",
    "labels_overdue_after_rows": "The rows since a label that count as overdue, from the lab's own pace.",
    "frozen_tags": "Tags that have stopped moving.",
    "tag_frozen": f"Always 1; names up to {_MOST_TAGS} of the tags that have stopped moving.",
    "input_drift_ratio": "Hotelling T2, SPE and the worst tag's residual, as multiples of their limits.",
    "tag_drift_ratio": f"A tag's residual over its limit, for the {_MOST_TAGS} worst from {_LEAST_TAG_DRIFT} up.",
    "alarm": "1 while the alarm stands. A tag alarm also names its tag.",
    "kl_divergence": "How far the last batch moved the inputs, the class boundaries, and both.",
    "pointwise_drift": "How far the last batch moved its rows' class probabilities, on average.",
    "label_free_serving": "1 while answers come from adaptation without labels.",
    "needs_labels": "1 while the model asks for labels.",
    "mechanism_choices_total": "Adaptation steps, by the mechanism chosen.",
    "corrections_total": "Choices that retrospective correction overruled.",
    "adaptation_failing": "1 while the last advance has failed.",
    "adaptation_failures_total": "Advances that failed.",
    "quarantined_batches": "Batches set aside because they could not be learned.",
    "shared_feed_model": "Always 1; the labels name a model and the feed that it reads.",
    "shared_feed_rows_total": "Rows that a shared feed has closed.",
    "shared_feed_age_seconds": "Time since new readings last came to a shared feed.",
    "shared_feed_tags": "A shared feed's tags, by their health.",
    "shared_feed_source_age_seconds": "Time since a named source last delivered to a shared feed.",
}

Reading = tuple[str, float | None, dict[str, str]]


class RequestMetrics:
    """What only this process knows."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        Info("trimtab_build", "The release of Trimtab.", registry=self.registry).info({"version": version("trimtab")})
        ProcessCollector(namespace="trimtab", registry=self.registry)
        self.refusals = PrometheusCounter(
            "trimtab_refused_sign_ins",
            "Keys, sessions and tokens that were refused.",
            ("reason",),
            registry=self.registry,
        )
        self.refusals.labels("unknown_key")
        self.seconds = Histogram(
            "trimtab_http_request_duration_seconds",
            "Time until a reply starts, including the wait of a long poll.",
            ("method", "route", "status"),
            buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
            registry=self.registry,
        )

    def timing(self, app: ASGIApp) -> ASGIApp:
        async def timed(scope: Scope, receive: Receive, send: Send) -> None:
            started = time.perf_counter()

            async def send_and_note(message: Message) -> None:
                if message["type"] == "http.response.start":
                    method = scope["method"] if scope["method"] in _METHODS else "other"
                    route = getattr(scope.get("route"), "path", "other")
                    self.seconds.labels(method, route, message["status"]).observe(time.perf_counter() - started)
                    message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
                await send(message)

            await app(scope, receive, send_and_note)

        return timed


def exposition(members: Sequence[Member], feeds: Sequence[FeedStatus], requests: RequestMetrics) -> bytes:
    return generate_latest(_Stored(members, feeds)) + generate_latest(requests.registry)


class _Stored(Collector):
    def __init__(self, members: Sequence[Member], feeds: Sequence[FeedStatus]) -> None:
        self._members, self._feeds = members, feeds

    def collect(self) -> Iterator[Metric]:
        families = {
            name: (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(f"trimtab_{name}", text)
            for name, text in _HELP.items()
        }
        latency = HistogramMetricFamily(
            "trimtab_adaptation_duration_seconds", "Time that a learning step took.", labels=["model"]
        )

        def add(whose: dict[str, str], *readings: Reading) -> None:
            for name, value, labels in readings:
                if value is not None:
                    families[name].add_sample(f"trimtab_{name}", whose | labels, float(value))

        for (_, work, _), model in self._members:
            examined: Reading = "examined_events_total", work.examined, {}
            add({"model": model["name"]}, examined, *_state(model), *_accuracy(model), *_drift(model))
            add({"model": model["name"]}, *_trust(model, work.summary.get("statuses", {})))
            if counts := work.summary.get("latency"):
                buckets = zip([*map(str, LATENCY_BOUNDS), "+Inf"], accumulate(counts), strict=True)
                latency.add_metric([model["name"]], list(buckets), work.summary["latency_total"])
        for feed in self._feeds:
            add({"feed": feed["name"]}, *_of_feed(feed))
        yield from (*families.values(), latency)


def _of_feed(feed: FeedStatus) -> Iterator[Reading]:
    yield "shared_feed_rows_total", feed["rows"], {}
    yield "shared_feed_age_seconds", feed["age_seconds"], {}
    yield from (("shared_feed_model", 1, {"model": model}) for model in feed["models"])
    for health, count in Counter(tag["health"] for tag in feed["tags"]).items():
        yield "shared_feed_tags", count, {"health": health}
    for source in feed["sources"]:
        yield "shared_feed_source_age_seconds", source["age_seconds"], {"source": source["name"]}


def _state(model: ModelStatus) -> Iterator[Reading]:
    config, counts, feed = model["config"], model["counts"], model["feed"]
    yield "model_info", 1, {"task": str(config["task"]), "algorithm": str(config["algorithm"])}
    yield "model_mode", 1, {"mode": model["mode"]}
    plain: dict[str, float | None] = {
        "model_health": _HEALTH.index(model["health"]),
        "model_version": model["version"],
        "expected_error": model["expected_error"],
        "rows_total": counts["rows"],
        "labels": counts["labels"],
        "learned_labels": counts["learned"],
        "backlog_events": model["pending"],
        "model_frozen": model["frozen"],
        "feed_age_seconds": feed["age_seconds"],
        "feed_stale_after_seconds": feed["stale_after_seconds"],
        "frozen_tags": len(feed["frozen_tags"]),
        "corrections_total": counts["corrections"],
        "adaptation_failing": model["error"] is not None,
        "adaptation_failures_total": counts["failures"],
        "quarantined_batches": counts["quarantined"],
        "running": feed["running"],
        "label_age_seconds": feed["label_age_seconds"],
        "rows_since_label": feed["rows_since_label"],
        "labels_overdue_after_rows": feed["labels_overdue_after_rows"],
    }
    yield from ((name, value, {}) for name, value in plain.items())
    yield from (("tag_frozen", 1, {"tag": tag}) for tag in feed["frozen_tags"][:_MOST_TAGS])
    yield from (("waiting_labels", count, {"reason": reason}) for reason, count in model["waiting"].items())
    yield from (("mechanism_choices_total", count, {"mechanism": name}) for name, count in counts["mechanisms"].items())


def _trust(model: ModelStatus, statuses: Mapping[str, int]) -> Iterator[Reading]:
    yield from (("predictions_total", count, {"status": status}) for status, count in statuses.items())
    for item in warnings_among(model["attention"]).values():
        state = "shelved" if "shelved" in item else "acknowledged" if "acknowledged" in item else "open"
        named = {"tag": item["tag"]} if "tag" in item else {}
        yield "warning", 1, {"kind": item["code"], "severity": item["severity"], "state": state, **named}


def _accuracy(model: ModelStatus) -> Iterator[Reading]:
    metrics = model["metrics"]
    for window, scores in (("all", metrics), ("recent", metrics["recent"])):
        labels = {"window": window}
        yield "scored_labels", scores["scored"], labels
        yield "interval_coverage", scores.get("coverage"), labels
        yield from ((name, scores.get(name), labels) for name in ("mae", "rmse", "accuracy"))
        for baseline, value in scores["baselines"].items():
            yield "baseline_mae" if "mae" in scores else "baseline_accuracy", value, {**labels, "baseline": baseline}
    recalls = sorted(metrics["recent"].get("recall", {}).items(), key=lambda item: item[1])
    yield from (("class_recall", recall, {"class": name}) for name, recall in recalls[:_MOST_CLASSES])


def _drift(model: ModelStatus) -> Iterator[Reading]:
    if (inputs := model["inputs"]) is not None:
        standing = {alarm["alarm"]: alarm["tag"] for alarm in inputs["alarms"]}
        for alarm in _ALARMS:
            named = {"tag": tag} if (tag := standing.get(alarm)) else {}
            yield "alarm", alarm in standing, {"alarm": alarm, **named}
        tags = {tag["tag"]: tag["score"] for tag in inputs["tags"][:_MOST_TAGS]}
        scores = {"t2": inputs["t2"], "spe": inputs["spe"], "tag": max(tags.values(), default=None)}
        yield from (("input_drift_ratio", score, {"statistic": name}) for name, score in scores.items())
        yield from (
            ("tag_drift_ratio", score, {"tag": tag}) for tag, score in tags.items() if score >= _LEAST_TAG_DRIFT
        )
    if (drift := model["drift"]) is not None:
        yield "pointwise_drift", drift["pointwise_drift"]["mean"], {}
        for distribution in ("feature", "conditional", "joint"):
            yield "kl_divergence", drift[f"kl_{distribution}"], {"distribution": distribution}
    if (label_free := model["label_free"]) is not None:
        yield "label_free_serving", label_free["source"] != "supervised", {}
        yield "needs_labels", label_free["needs_labels"], {}
