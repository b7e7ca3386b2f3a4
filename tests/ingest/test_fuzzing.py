"""Damaged input gives a result or a refusal, never another exception. TRIMTAB_FUZZ_ROUNDS runs it for longer."""

import contextlib
import gzip
import io
import json
import os
import random
import re
import zipfile

import numpy as np
import orjson
import pytest

from tests.support.exports import PROCESS_FILES, SAMPLES
from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab.base.limits import MAX_MAGNITUDE
from trimtab.feed.feed import Feed, admit
from trimtab.feed.grid import no_stored_rows
from trimtab_service.ingest.batches import read_batch
from trimtab_service.ingest.labels import read_all_labels, read_labels

ROUNDS = int(os.environ.get("TRIMTAB_FUZZ_ROUNDS", 25))
T = "2025-03-04T05:00:00Z"
SEEDS = {name: (SAMPLES / name).read_bytes() for name in [*PROCESS_FILES, "lims_results.csv"]} | {
    "rows.json": orjson.dumps({"batch_id": "b", "rows": [{"timestamp": T, "a": 1.5, "target": 2}] * 3}),
    "columns.json": orjson.dumps({"columns": ["timestamp", "a", "target"], "data": [[1741064400, 1.5, "x"]] * 3}),
    "log.json": orjson.dumps([{"tag": "a", "time": T, "value": 1, "quality": "Good"}] * 3),
    "values.json": orjson.dumps({"batch_id": "b", "values": [1, None, "<2"]}),
    "labels.json": orjson.dumps(
        {"rows": [{"timestamp": T, "row": 1, "value": 2, "sample_id": "s", "status": "ok"}] * 2}
    ),
    "split.csv": b"Date;Time;a;a.Quality;target\n14.03.2025;06:00;1,5;Good;1\n14.03.2025;06:01;2,5;Bad;<2\n",
}
AWKWARD = (
    "kepware_json_a.json",
    "second_key_a.csv",
    "status_letters_a.csv",
    "lab_clock_lost_a.csv",
    "date_parts_a.csv",
    "two_row_header_a.csv",
    "lab_nondetect_a.csv",
)
SEEDS |= {name: (SAMPLES.parent / "awkward" / name).read_bytes() for name in AWKWARD}
CONFIGS = [
    ModelConfig.model_validate(given)
    for given in (
        {"task": "regression", "target": "C4", "input": {"day_first": True, "quality": "ignition"}},
        {"task": "classification", "input": {"timezone": "Europe/Amsterdam", "day_first": True, "quality": "opc-da"}},
        {"task": "regression", "target": "21TI104.PV", "input": {"interval": "1m", "max_hold": "2m", "missing": [0]}},
        {
            "task": "regression",
            "input": {"time_format": "%Y-%m-%d %H%M", "quality": [1], "header_row": 1},
        },
        {"task": "regression", "features": ["a", "21FC-017.PV"], "input": {"timezone": "America/Chicago"}},
    )
]
WORDS = [
    *(
        "",
        " ",
        "\0",
        "a\0b",
        "\ud800",
        "NaN",
        "-inf",
        "1e999",
        "9" * 40,
        "-1",
        "0",
        "1,234",
        "1.234",
        "١٢",
        "²",
        "é" * 300,
    ),
    *("timestamp", "Time", "value", "tag", "quality", "status", "target", "row", "result", "Items", "fields", "data"),
    *(
        T,
        "9999-12-31T23:59:59-12:00",
        "0001-01-01T00:00+14:00",
        "2025-10-26 02:30",
        "2025-03-30 02:30",
        "31/02/25",
        "6:00",
    ),
]
VALUES = [
    *WORDS,
    None,
    True,
    0,
    -1,
    1.5,
    2**63,
    10**400,
    1e308,
    float("nan"),
    [],
    {},
    [[]],
    [None],
    {"Value": {}},
    [{}],
]
PIECES = [word.encode(errors="surrogatepass") for word in [*WORDS, *'",;\t\n\r\\=:{}[]<#']]


def damaged_bytes(data, chance):
    for _ in range(chance.choice([1, 1, 2, 5])):
        parts = re.split(chance.choice([rb"(\n)", rb'([,;\n ="<>])']), data)
        at, other = chance.randrange(len(parts)), chance.randrange(len(parts))
        kind = chance.randrange(6)
        if kind == 0:
            parts = parts[: at + 1]
        elif kind == 1:
            parts[at], parts[other] = parts[other], parts[at]
        elif kind == 2:
            parts[at] = chance.randbytes(2)
        elif kind == 3:
            parts = [PIECES[other % len(PIECES)] if part == parts[at] else part for part in parts]
        else:
            parts[at if kind == 4 else at % 16] = chance.choice(PIECES)
        data = b"".join(parts)
    return data


def damaged_json(node, chance):
    if not isinstance(node, list | dict) or not node or chance.random() < 0.1:
        return chance.choice(VALUES)
    if isinstance(node, list):
        at = chance.randrange(len(node))
        return [*node[:at], damaged_json(node[at], chance), *node[at + 1 :] * chance.randrange(2)]
    key = chance.choice(list(node))
    if chance.random() < 0.2:
        return {chance.choice(WORDS) if name == key else name: value for name, value in node.items()}
    return node | {key: damaged_json(node[key], chance)}


def damaged_workbook(data, chance):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(packed, "w") as target:
        chosen = chance.choice([name for name in source.namelist() if re.search("sheet|work|shared|styles", name)])
        for name in source.namelist():
            target.writestr(name, damaged_bytes(source.read(name), chance) if name == chosen else source.read(name))
    return packed.getvalue()


def damaged(name, chance):
    data, kind = SEEDS[name], chance.random()
    if kind < 0.05:
        return damaged_bytes(gzip.compress(data, mtime=0), chance)
    if name.endswith(".xlsx") and kind < 0.8:
        return damaged_workbook(data, chance)
    if name.endswith(".json") and kind < 0.8:
        body = json.loads(re.sub(rb"-?\bnan\b", b"NaN", data))
        for _ in range(chance.choice([1, 2, 4])):
            body = damaged_json(body, chance)
        return json.dumps(body).encode()
    return damaged_bytes(data, chance)


def assert_storable(*texts):
    for text in texts:
        assert not isinstance(text, str) or b"\0" not in text.encode()


def check_readings(data, config, warnings):
    upload = read_batch(data, config, warnings)
    admitted = admit(Feed(), upload.readings, config, no_stored_rows, warnings, flush=True)
    assert not (np.abs(admitted.rows.values) > MAX_MAGNITUDE).any()
    assert_storable(upload.batch_id, *admitted.rows.tags)
    check_results(admitted.labels)


def check_results(results):
    for result in results:
        assert_storable(result.value, result.sample_id, result.analysis)
        assert result.value is None or isinstance(result.value, str) or abs(result.value) <= MAX_MAGNITUDE


@contextlib.contextmanager
def result_or_refusal(data):
    warnings = Warnings()
    try:
        yield warnings
    except InputError as error:
        assert str(error).endswith((".", "?"))
        assert_storable(str(error))
    except BaseException as error:
        error.add_note(f"Input: {data[:2_000]!r}")
        raise
    assert_storable(*(notice["message"] for notice in warnings.as_list()))


@pytest.mark.parametrize("name", SEEDS)
def test_damaged_input_gives_a_result_or_a_refusal(name):
    for number in range(ROUNDS):
        chance = random.Random(f"{name} {number}")
        data, config = damaged(name, chance), chance.choice(CONFIGS)
        with result_or_refusal(data) as warnings:
            check_readings(data, config, warnings)
        with result_or_refusal(data) as warnings:
            check_results(
                read_all_labels(data, config, warnings) if number % 2 else read_labels(data, config, warnings).results
            )
