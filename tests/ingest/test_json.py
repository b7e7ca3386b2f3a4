import pytest

from tests.support.exports import Read, as_bytes
from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab_service.ingest.batches import read_batch

T, U = "2025-03-14T06:00:00Z", "2025-03-14T06:01:00Z"
EPOCH = 1_741_932_000
CLASSES = {"task": "classification"}


@pytest.mark.parametrize(
    "body",
    [
        {"rows": [{"timestamp": T, "a": 1, "b": 2}, {"timestamp": U, "a": 3, "b": 4}]},
        {"rows": [{"timestamp": T, "a": 1, "b": 2}, {"B": "4", "a": 3, "timestamp": U}]},
        {"columns": ["a", "timestamp", "b"], "data": [[1, EPOCH, 2], [3, 1_000 * (EPOCH + 60), 4]]},
        [{"time": T, "a": 1, "b": 2}, {"time": EPOCH + 60, "a": 3, "b": 4}],
        f'{{"timestamp": "{T}", "a": 1, "b": 2}}\n{{"timestamp": "{U}", "a": 3, "b": 4}}\n',
        {"columns": ["tag", "timestamp", "value"], "data": [["a", T, 1], ["b", T, 2], ["a", U, 3], ["b", U, 4]]},
        {"metrics": [{"fields": {"a": 1, "b": 2}, "timestamp": EPOCH}, {"fields": {"a": 3, "b": 4}, "timestamp": U}]},
        f"# plant\nunit a=1i,b=2 {EPOCH}\r\nunit a=3,b=4u {EPOCH + 60}000000000\r\n",
        f"pi,tag=a value=1 {EPOCH}\npi,tag=b value=2 {EPOCH}\n"
        f"pi,tag=a value=3 {EPOCH + 60}\npi,tag=b value=4 {EPOCH + 60}",
    ],
)
def test_shapes_of_the_same_readings(body):
    read = Read(body)
    assert (read.times, read.columns, read.warnings) == ([T, U], {"a": [1, 3], "b": [2, 4]}, {})


def test_the_target_and_the_batch_id_are_kept_apart():
    read = Read({"batch_id": 7, "columns": ["a", "Target"], "data": [[1, 2], [3, None], [4, "<0.01"]]})
    assert (read.batch_id, read.columns, read.table.targets) == ("7", {"a": [1, 3, 4]}, [2, None, None])
    assert read.warnings == {"bound": 1}


def test_classes_keep_their_json_type_and_a_boolean_reading_is_a_number():
    read = Read({"columns": ["a", "target"], "data": [[True, "on-spec"], [False, 2], [1, True]]}, CLASSES)
    assert read.columns == {"a": [1, 0, 1]}
    assert list(map(repr, read.table.targets)) == ["'on-spec'", "2", "True"]


@pytest.mark.parametrize(
    "cell",
    ["null", "NaN", "-Infinity", "-nan", "1e999", "1e30", "9" * 30, "9" * 400, '"1_0"', '"Bad"', "[1]", '{"v": 1}'],
    ids=lambda cell: cell[:12] + str(len(cell)),
)
def test_a_bad_cell_is_missing_and_counted(cell):
    read = Read(f'{{"rows": [{{"a": 1, "b": 2}}, {{"a": {cell}, "b": 3}}]}}')
    assert (read.columns, read.warnings) == ({"a": [1, None], "b": [2, 3]}, {"bad_value": 1})


@pytest.mark.parametrize("label", ["NaN", "1e30", '"a\\u0000b"', "[1]", f'"{"x" * 300}"'], ids=lambda label: label[:8])
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_bad_target_gives_no_label(label, task):
    read = Read(f'{{"rows": [{{"a": 1, "target": {label}}}]}}', {"task": task})
    assert (read.table.targets, read.warnings) == ([None], {"bad_label": 1})


def test_a_key_left_out_holds_on_the_grid_and_null_does_not():
    rows = [{"timestamp": T, "a": 1, "b": 2}, {"timestamp": U, "b": None}]
    assert Read({"rows": rows}, interval="1m").columns == {"a": [1, 1], "b": [2, None]}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('{"rows": [{"a": 1},]}', "malformed at line 1"),
        ('{"rows": [{"a\\ud800": 1}]}', "malformed"),
        ({}, "needs `rows`"),
        ({"rows": []}, "is empty"),
        ({"rows": {"a": 1}}, "must be a list"),
        ({"rows": [{"a": 1}, 2]}, "Item 2 of `rows`"),
        ({"rows": [{}]}, "names no tags"),
        ({"rows": [{"": 1}]}, "empty name"),
        ({"rows": [{"a\0b": 1}]}, "control character"),
        ({"rows": [{"a": 1, "A": 2}]}, "Two columns"),
        ({"rows": [{"timestamp": "soon", "a": 1}]}, "'soon' in row 1 is not a time"),
        ({"rows": [{"timestamp": {"$date": T}, "a": 1}]}, "an object in row 1 is not a time"),
        ({"columns": ["a", "b"], "data": [[1, 2], [3]]}, "Row 2 of `data` has 1 values"),
        ({"columns": ["a", 1], "data": [[1, 2]]}, "Item 2 of `columns`"),
        ({"batch_id": "a\0b", "rows": [{"a": 1}]}, "batch_id.*control character"),
        ({"batch_id": [1], "rows": [{"a": 1}]}, "batch_id must be text"),
        ({"Items": [{"Timestamp": T, "Value": 1}]}, "does not name its tag"),
        ("unit a=1\n", "no times"),
    ],
)
def test_a_refusal_names_its_cause(body, message):
    with pytest.raises(InputError, match=message):
        Read(body)


def pi(*items, **stream):
    return {"Items": [{"Name": "a", "Items": list(items), **stream}]}


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ({"Value": {"Name": "I/O Timeout", "Value": 246, "IsSystem": True}}, None),
        ({"Value": {"Name": "I/O Timeout", "Value": 246}, "Good": False}, None),
        ({"Value": 246, "Good": False}, None),
        ({"Value": 5, "Good": True, "Questionable": True}, None),
        ({"Value": 5, "Good": True, "Substituted": True}, 5),
        ({"Value": {"Name": "Running", "Value": 1, "IsSystem": False}, "Good": True}, 1),
    ],
)
def test_pi_states_and_flags(item, expected):
    read = Read(pi({"Timestamp": T, **item}))
    assert (read.columns, read.warnings) == ({"a": [expected]}, {"bad_quality": 1} if expected is None else {})


def test_pi_summaries_newest_first_with_a_page_boundary_repeated():
    items = [
        {"Type": "Average", "Value": {"Timestamp": time, "Value": value}} for time, value in [(U, 2), (T, 1), (T, 1)]
    ]
    assert Read(pi(*items)).columns == {"a": [1, 2]}


@pytest.mark.parametrize(
    "body",
    [
        {"Items": [*pi({"Timestamp": T, "Value": 1})["Items"], {"Name": "b", "Errors": ["Not found"], "Items": []}]},
        {
            "data": [
                {"n": "a", "samples": [{"t": EPOCH, "v": 1}]},
                {"n": "b", "samples": [{"er": 1, "es": "Not found"}]},
            ]
        },
        {"statusCode": "Error", "errors": ["Not found"], "data": {"a": [{"t": T, "v": 1, "q": 192}]}},
    ],
)
def test_a_historians_error_is_passed_on_with_the_readings_that_came(body):
    read = Read(body)
    assert (read.columns, read.warnings) == ({"a": [1]}, {"source_error": 1})
    assert "Not found" in read.messages


def test_canary_without_quality_and_with_more_to_come_warns():
    read = Read({"statusCode": "Good", "continuation": "x", "data": {"a": [{"t": T, "v": 1}]}})
    assert read.warnings == {"partial_reply": 1, "no_quality": 1}


def test_a_broken_line_or_field_costs_only_itself():
    read = Read(f"u a=1,b=NaN {EPOCH}\nu a=,b {EPOCH}\nu a=2,b=3 {EPOCH + 60}\n")
    assert (read.columns, read.warnings) == ({"a": [1, 2], "b": [None, 3]}, {"bad_line": 1, "bad_value": 1})


def test_one_field_from_two_sources_is_two_tags():
    lines = f"u,pump=p1 speed=1 {EPOCH}\nu,pump=p2 speed=2 {EPOCH}\n"
    assert Read(lines).columns == {"p1.speed": [1], "p2.speed": [2]}
    assert Read(lines.splitlines()[1], {"features": ["p1.speed", "p2.speed"]}).columns == {"p2.speed": [2]}


def test_what_is_remembered_of_a_bodys_keys_follows_the_model_and_its_tags():
    body = as_bytes({"rows": [{"timestamp": T, "a": 1, "b": 2}]})
    first, second = ModelConfig(task="regression"), ModelConfig(task="regression", target="b")
    calls = [(first, ()), (first, ["A"]), (second, ["A"]), (first, ())]
    found = [read_batch(body, config, Warnings(), known).readings.tags for config, known in calls]
    assert found == [("a", "b"), ("A", "b"), ("A",), ("a", "b")]
