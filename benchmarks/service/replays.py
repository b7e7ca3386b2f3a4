"""Public data over HTTP, beside the backtest of the same data."""

from typing import Any

import numpy as np
import orjson

from benchmarks.common import as_table, data_set, print_table
from benchmarks.service.rig import Wire, name_of, running
from trimtab import Table, backtest

_POINTWISE = {"task": "classification", "algorithm": "dwm", "batch_size": 300}
_CASES: dict[str, tuple[str, int | None, dict[str, Any], int | None]] = {
    "nox-sable": ("regression/gas_turbine_nox", 6000, {"task": "regression", "algorithm": "sable"}, None),
    "elec2-dwm": ("classification/elec2", None, {"task": "classification", "algorithm": "dwm"}, None),
    "2CDT-off": ("unlabelled/2CDT", None, _POINTWISE | {"label_free": {"mode": "off"}}, 300),
    "2CDT-pointwise": (
        "unlabelled/2CDT",
        None,
        _POINTWISE | {"label_free": {"mode": "always", "method": "pointwise", "patience": 0}},
        300,
    ),
}


def _replay(wire: Wire, name: str, config: dict[str, Any], table: Table, labelled: int) -> np.ndarray:
    wire.send("PUT", name, orjson.dumps(config))
    size, issued = config.get("batch_size", 50), []
    for start in range(0, len(table), size):
        part = table.take(slice(start, start + size))
        body = {"batch_id": str(start), "columns": part.tags, "data": part.values.tolist()}
        issued += orjson.loads(wire.send("POST", f"{name}/batches", orjson.dumps(body)))["predictions"]
        if start < labelled:
            wire.send("POST", f"{name}/labels", orjson.dumps({"batch_id": str(start), "values": part.targets}))
        wire.status(name, 600)
    return np.array([item["value"] for item in issued[size:]], float)


def replays() -> None:
    lines = []
    for scaled in (False, True):
        with running(scaled) as rig:
            for name, (file, rows, config, label_first) in _CASES.items():
                x, y = data_set(file, rows)
                table = as_table(x, y)
                served = _replay(rig.wire, name, config, table, label_first or len(y))
                result = backtest(config, table, label_first=label_first, label_batch=config.get("batch_size", 50))
                expected, truth = result.predicted[-len(served) :], y[-len(served) :]
                if result.classes:
                    expected, score = (
                        np.array(result.classes)[expected.astype(int)],
                        f"accuracy {np.mean(served == truth):.4f}",
                    )
                else:
                    score = f"MAE {np.abs(served - truth).mean():.3f}"
                lines.append([name, name_of(scaled), score, int((served != expected).sum())])
    print_table("Replays", ["", "Service", "Score", "Predictions unlike the backtest's"], lines)
