"""What the model page's chart data costs with 100,000 and with a million stored predictions.

Run: python -m benchmarks.dashboard
"""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson

from benchmarks.common import cpu_seconds, print_table
from trimtab.base.config import SECOND
from trimtab_service.api.posting import post_batch, post_labels
from trimtab_service.core.advance.commit import commit
from trimtab_service.core.advance.compute import compute
from trimtab_service.core.feeds.setup import Address
from trimtab_service.core.log.journal import Actor
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.log.spans import Span
from trimtab_service.core.models import configure
from trimtab_service.core.service import Service
from trimtab_service.reports.live import live_series
from trimtab_service.settings import Settings
from trimtab_service.times import iso_time, iso_times

SIZES, SPACINGS = (100_000, 1_000_000), {"1 s": 1, "10 s": 10, "1 min": 60}
RANGES = {"Hour": 3600, "Day": 86_400, "Month": 30 * 86_400, "Year": 365 * 86_400}
START, ROWS_A_POST, LABEL_EVERY = 1_700_000_000 * SECOND, 20_000, 480


def feed(service: Service, name: str, first: int, end: int, spacing: int) -> None:
    random = np.random.default_rng(first)
    for start in range(first, end, ROWS_A_POST):
        times = iso_times(START + spacing * SECOND * np.arange(start, start + ROWS_A_POST))
        x = random.normal(size=(ROWS_A_POST, 3))
        data = list(zip(times, *x.T.tolist(), strict=True))
        post_batch(service, Address("model", name), orjson.dumps({"columns": ["timestamp", *"abc"], "data": data}))
        labels = [{"timestamp": times[row], "value": float(x[row].sum())} for row in range(0, len(x), LABEL_EVERY)]
        post_labels(service, name, orjson.dumps({"rows": labels}))
        while outcome := compute(service, look_up(service, name).model.id):
            commit(service, outcome)


def milliseconds(service: Service, name: str, newest: int, seconds: int) -> float:
    span = Span(iso_time(newest - seconds * SECOND), iso_time(newest))
    return 1000 * cpu_seconds(lambda: orjson.dumps(live_series(service, name, span)), 7)[0]


def main() -> None:
    rows = []
    with TemporaryDirectory() as folder, closing(Service.open(Settings(data_dir=Path(folder)))) as service:
        for label, spacing in SPACINGS.items():
            name, costs = f"every-{spacing}", []
            configure.put_model(service, name, {"task": "regression"}, Actor("benchmark", ""))
            for first, end in zip((0, *SIZES), SIZES, strict=False):
                feed(service, name, first, end, spacing)
                newest = START + (end - 1) * spacing * SECOND
                costs.append([milliseconds(service, name, newest, seconds) for seconds in RANGES.values()])
            rows.append([label, *(f"{a:.0f} → {b:.0f} ({b / a:.1f}×)" for a, b in zip(*costs, strict=True))])
    print_table("CPU milliseconds with 100,000 → 1,000,000 predictions", ["A row every", *RANGES], rows)


if __name__ == "__main__":
    main()
