"""How a reply of today may differ from the one that an earlier release gave."""

import numpy as np

# Wording and a cursor's form are not stored. What a lane has made of the log is learned again.
_NOT_FACTS = frozenset({"next", "detail", "title", "serving", "warnings"})
_REMOVED_KEYS = ("edition", "monitoring")
_STATUS_FACTS = ("name", "config", "frozen", "exclusions", "challengers", "created_at", "metrics", "last_change")
# These outcomes are decided when a label is filed, or by a person. The others are decided by what learns it.
_JUDGED_AGAIN = {"learned", "queued", "held", "stuck", "implausible", "outside", "contradicts", "filled", "recovering"}


def facts_in(route, reply):
    """What the upgrade must leave exactly as it was, of the reply to a GET."""
    if "counts" in reply and "config" in reply and "version" in reply:
        counts = {key: reply["counts"][key] for key in ("rows", "labels", "learned")}
        facts = {key: reply[key] for key in (*_STATUS_FACTS, "version") if key in reply} | {"counts": counts}
        return facts | {"config": {key: value for key, value in reply["config"].items() if key not in _REMOVED_KEYS}}
    if route.endswith("/challengers"):
        return {"challengers": [{"name": item["name"]} for item in reply["challengers"]]}
    if route.endswith("/labels"):
        return {"labels": [label_facts(label) for label in reply["labels"]]}
    if route.endswith("/tags"):
        return {"tags": [{"name": item["name"], "value": item["value"]} for item in reply["tags"]]}
    return {key: value for key, value in reply.items() if key not in ("health", "attention")}


def label_facts(label):
    others = ("message", "outcome") if label["outcome"] in _JUDGED_AGAIN else ("message",)
    return {key: value for key, value in label.items() if key not in others}


def differences(then, now, path="", may_grow=False):
    """Each place where `now` loses or changes something of `then`. It may add fields, and with `may_grow` items."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            if key not in now:
                yield f"{path}.{key} is gone"
            elif key not in _NOT_FACTS:
                yield from differences(value, now[key], f"{path}.{key}", may_grow and not path)
    elif isinstance(then, list) and isinstance(now, list):
        if len(now) < len(then) or (len(now) > len(then) and not may_grow):
            yield f"{path}: {len(then)} items became {len(now)}"
        for index, pair in enumerate(zip(then, now, strict=False)):
            yield from differences(*pair, f"{path}[{index}]")
    elif then != now or isinstance(then, bool) != isinstance(now, bool):
        yield f"{path}: {then!r} became {now!r}"


def error_of(answers, labels):
    """The mean absolute error, or the share of wrong classes."""
    if isinstance(labels[0], float):
        return float(np.abs(np.array(answers, float) - labels).mean())
    return float(np.mean([answer != label for answer, label in zip(answers, labels, strict=True)]))


def is_as_accurate(now, then, labels):
    """Over so few labels, a quarter more error, or one row in ten more with a wrong class, is within chance."""
    before = error_of(then, labels)
    return error_of(now, labels) <= (
        1.25 * before + 0.05 * np.std(labels) if isinstance(labels[0], float) else before + 0.1
    )
