import argparse

from benchmarks.service import growth, replays, speed

PARTS = {
    "replays": replays.replays,
    "throughput": speed.throughput,
    "saturated": speed.saturated,
    "workers": speed.workers,
    "rows": growth.rows,
    "models": growth.models,
    "disk": growth.disk,
    "soak": growth.soak,
}

parser = argparse.ArgumentParser()
parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
for name in parser.parse_args().parts or PARTS:
    PARTS[name]()
