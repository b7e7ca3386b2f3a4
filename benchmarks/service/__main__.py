import argparse
from functools import partial

from benchmarks.service import growth, history, pace, replays, speed

AT_PLANT_PACE = (pace.month, pace.shared, pace.level, pace.bulk, pace.scrape)
OF_HISTORY = (history.backtests, history.loading, history.rebuild, history.upload, history.start, history.compiling)
OTHERS = (replays.replays, speed.throughput, speed.saturated, speed.workers, growth.rows, growth.models, growth.soak)

parser = argparse.ArgumentParser()
parser.add_argument(
    "parts", nargs="*", help=", ".join(part.__name__ for part in (*AT_PLANT_PACE, *OF_HISTORY, *OTHERS))
)
parser.add_argument(
    "--against", metavar="PATH", help="another checkout's `trimtab` command, to measure beside this one"
)
parser.add_argument("--days", type=int, default=30, help="how long `month` runs")
given = parser.parse_args()

options = pace.Options(against=given.against, days=given.days)
parts = {part.__name__: partial(part, options) for part in (*AT_PLANT_PACE, *OF_HISTORY)}
parts |= {part.__name__: part for part in OTHERS}
if unknown := [name for name in given.parts if name not in parts]:
    parser.error(f"there is no part called {unknown[0]}")
for name in given.parts or parts:
    parts[name]()
