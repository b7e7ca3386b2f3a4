"""How fast historian data is decoded, against polars and orjson: `python -m benchmarks.reading`."""

import argparse
import gzip
import io
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from time import process_time
from timeit import timeit

import numpy as np
import orjson
import polars as pl

from benchmarks.common import cpu_seconds, print_table
from trimtab.base.config import InputConfig, ModelConfig
from trimtab.base.errors import LimitError, Warnings
from trimtab.feed.feed import Feed, admit
from trimtab.feed.grid import no_stored_rows
from trimtab_service.ingest.batches import read_batch

TAGS = 50
CONFIG = ModelConfig.model_validate({"task": "regression", "input": {"timezone": "Europe/Amsterdam"}})
ISO = "%Y-%m-%dT%H:%M:%SZ"


def history(rows: int, tags: int = TAGS) -> pl.DataFrame:
    start = datetime(2024, 1, 1)
    times = pl.datetime_range(start, start + timedelta(minutes=rows - 1), "1m", time_zone="UTC", eager=True)
    values = np.random.default_rng(0).normal(150, 30, (rows, tags)).round(2)
    return pl.DataFrame(values, [f"21TI{100 + tag}.PV" for tag in range(tags)]).insert_column(
        0, times.alias("timestamp")
    )


def clean(frame: pl.DataFrame) -> bytes:
    return frame.write_csv(datetime_format=ISO).encode()


def with_faults(frame: pl.DataFrame) -> pl.DataFrame:
    """One cell in a hundred is a fault, and the times are local."""
    is_fault = [(pl.int_range(pl.len()) + 7 * column) % 100 == 0 for column in range(frame.width)]
    return frame.select(
        pl.nth(0).dt.convert_time_zone("Europe/Amsterdam"),
        *(
            pl.when(~fault).then(pl.col(tag).cast(pl.String)).otherwise(pl.lit("I/O Timeout"))
            for tag, fault in zip(frame.columns[1:], is_fault, strict=False)
        ),
    )


def datalink(frame: pl.DataFrame) -> bytes:
    return b"Sampled data\n\n" + with_faults(frame).write_csv(datetime_format="%d-%b-%y %H:%M:%S").encode()


def european(frame: pl.DataFrame) -> bytes:
    commas = with_faults(frame).with_columns(pl.col(pl.String).str.replace(".", ",", literal=True))
    return commas.write_csv(separator=";", datetime_format="%d.%m.%Y %H:%M:%S").encode("utf-8-sig")


def long(frame: pl.DataFrame) -> bytes:
    return clean(frame.unpivot(index="timestamp", variable_name="tag").with_columns(quality=pl.lit("Good")))


def decode(data: bytes, config: ModelConfig = CONFIG) -> object:
    return read_batch(data, config, Warnings())


def to_rows(data: bytes, config: ModelConfig) -> object:
    warnings = Warnings()
    return admit(Feed(), read_batch(data, config, warnings).readings, config, no_stored_rows, warnings)


def polars_read(data: bytes) -> object:
    return pl.read_csv(data).with_columns(pl.col("timestamp").str.to_datetime(ISO))


def seconds(work: Callable[[], object], calls: int = 1) -> float:
    def repeated() -> None:
        for _ in range(calls):
            work()

    return cpu_seconds(repeated, repeats=3)[0] / calls


def in_turns(*works: Callable[[], object]) -> list[float]:
    """The least CPU time of each. Taking turns spreads the machine's other load evenly over them."""
    rounds = [[cpu_seconds(work)[0] for work in works] for _ in range(5)]
    return [min(times) for times in zip(*rounds, strict=True)]


def peak_megabytes(data: bytes) -> float:
    """What decoding adds to the peak memory of a fresh process that already holds the bytes. Linux only."""
    script = (
        "import re, sys; from benchmarks.reading import decode; data = open(sys.argv[1], 'rb').read();"
        "peak = lambda: int(re.search(r'VmHWM:\\s+(\\d+)', open('/proc/self/status').read())[1]);"
        "before = peak(); decode(data); print((peak() - before) / 1024)"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        path.write_bytes(data)
        return float(subprocess.check_output([sys.executable, "-c", script, path]))


def files(span: pl.DataFrame) -> None:
    rows = []
    cases = [
        ("Clean", span, clean, clean),
        ("DataLink: title, local times, 1% faults", span, datalink, clean),
        ("European: decimal commas, local times, 1% faults", span, european, clean),
        ("Long with quality, a twelfth of the span", span.head(len(span) // 12), long, long),
    ]
    for name, frame, write, write_clean in cases:
        data = write(frame)
        peer, own = in_turns(partial(polars_read, write_clean(frame)), partial(decode, data))
        rows.append([name, f"{len(data) / 1e6:.0f}", f"{own:.2f}", f"{peer:.2f}", f"{own / peer:.1f}"])
    print_table(f"One-minute data, {TAGS} tags", ["File", "MB", "Trimtab, CPU s", "polars, CPU s", "Ratio"], rows)


def growth(span: pl.DataFrame) -> None:
    rows = []
    bodies = {count: clean(span.head(count)) for count in (len(span) // 4, len(span) // 2, len(span))}
    for count, time in zip(bodies, in_turns(*(partial(decode, data) for data in bodies.values())), strict=True):
        memory = peak_megabytes(bodies[count])
        rows.append(
            [f"{count:,}", f"{time:.2f}", f"{time / count * 1e6:.1f}", f"{memory:.0f}", f"{memory / count * 1e3:.1f}"]
        )
    print_table("Growth, clean file", ["Rows", "CPU s", "µs a row", "Peak MB", "kB a row"], rows)


def requests() -> None:
    frame = history(100, 20).with_columns(pl.nth(0).dt.strftime(ISO))
    tags = frame.drop("timestamp")
    config = CONFIG.model_copy(update={"features": tuple(tags.columns)})
    plain = orjson.dumps({"columns": tags.columns, "data": tags.rows()})
    bodies = {
        "`columns` and `data`": plain,
        "`columns` and `data`, ISO times": orjson.dumps({"columns": frame.columns, "data": frame.rows()}),
        "`rows`, ISO times": orjson.dumps({"rows": frame.to_dicts()}),
        "CSV, ISO times": frame.write_csv().encode(),
    }
    peer = seconds(lambda: np.array(orjson.loads(plain)["data"], float), 500)
    rows = [["orjson and one numpy conversion, no times", f"{peer * 1e6:.0f}", "", "1.0"]]
    gridded = config.model_copy(update={"input": InputConfig(interval="1m")})
    cases = [(name, body, config) for name, body in bodies.items()]
    cases.append(("`rows`, ISO times, on a grid", bodies["`rows`, ISO times"], gridded))
    for name, body, settings in cases:
        decoded, admitted = (seconds(partial(work, body, settings), 20) for work in (decode, to_rows))
        rows.append([name, f"{decoded * 1e6:.0f}", f"{admitted * 1e6:.0f}", f"{admitted / peer:.1f}"])
    print_table("A request of 100 rows and 20 tags", ["Body", "Decoded, µs", "As screened rows, µs", "Ratio"], rows)


def plants_pace() -> None:
    row = history(1).with_columns(pl.nth(0).dt.strftime(ISO)).to_dicts()[0]
    tags = tuple(row)[1:]
    readings = [{"id": tag, "v": row[tag], "q": True, "t": 1_704_067_200_000} for tag in tags]
    documents = {
        "`rows`": {"rows": [row]},
        "`columns` and `data`": {"columns": list(row), "data": [list(row.values())]},
        "`rows`, epoch time": {"rows": [row | {"timestamp": 1_704_067_200}]},
        "`rows`, one null": {"rows": [row | {tags[0]: None}]},
        "A gateway's own JSON": {"timestamp": 1_704_067_200_000, "values": readings},
    }
    bodies = {name: orjson.dumps(document) for name, document in documents.items()}
    works: list[Callable[[], object]] = [lambda: np.array(list(orjson.loads(bodies["`rows`"])["rows"][0].values())[1:])]
    works += [partial(read_batch, body, CONFIG, Warnings(), tags) for body in bodies.values()]
    # Many short turns, so that some of each fall where the machine is otherwise idle.
    turns = [
        [
            timeit(work, timer=process_time, number=calls) / calls
            for work, calls in zip(works, (50, 20, 20, 20, 20, 1), strict=True)
        ]
        for _ in range(200)
    ]
    least = np.min(turns, axis=0)
    names = ["orjson and one numpy conversion, no time", *bodies]
    rows = [[name, f"{time * 1e6:.0f}", f"{time / least[0]:.1f}"] for name, time in zip(names, least, strict=True)]
    print_table(f"A request of one row and {TAGS} tags", ["Body", "Decoded, µs", "Ratio"], rows)


def refusals() -> None:
    def refuse(name: str, body: bytes) -> None:
        try:
            to_rows(body, CONFIG)
        except LimitError:
            return
        raise SystemExit(f"A body past a limit was accepted: {name}.")

    book = io.BytesIO()
    with zipfile.ZipFile(book, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", b" " * 300 * 2**20)
    tags = [f"t{number}" for number in range(100_000)]
    bodies = {
        "gzip that unpacks to 1 GiB": gzip.compress(b"0" * 2**20) * 1_024,
        "xlsx that unpacks to 300 MiB": book.getvalue(),
        "JSON nested 1,000,000 deep": b"[" * 1_000_000,
        "JSON with 100,000 tags": orjson.dumps({"rows": [dict.fromkeys(tags, 1)]}),
        "50,000 JSON rows, each with one of 2,000 tags": orjson.dumps(
            {"rows": [{tags[n % 2_000]: 1} for n in range(50_000)]}
        ),
        "CSV with 100,000 tags": f"{','.join(tags)}\n{','.join('1' * len(tags))}\n".encode(),
        "CSV with 6,000,000 rows": b"a,b\n" + b"1,2\n" * 6_000_000,
    }
    rows = [[name, f"{seconds(partial(refuse, name, body)):.3f}"] for name, body in bodies.items()]
    print_table("Refusals", ["Body", "CPU s"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365, help="the span of the files")
    span = history(1_440 * parser.parse_args().days)
    files(span)
    growth(span)
    plants_pace()
    requests()
    refusals()


if __name__ == "__main__":
    main()
