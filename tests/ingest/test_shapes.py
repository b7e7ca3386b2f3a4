"""Headers of several rows, long tables under any names, units in cells, and gateways' JSON."""

import pytest

from tests.support.exports import Read, refusal

TIMES = [f"2025-03-20T10:0{minute}:00Z" for minute in range(4)]
EPOCHS = [1_742_464_800_000 + 60_000 * minute for minute in range(4)]
COLUMNS = {"temp": [66.3, 68.3, 65.1, 63.7], "pres": [1.29, 1.28, 1.31, 1.27]}
ROWS = list(zip(TIMES, *COLUMNS.values(), strict=True))
READINGS = [(tag, row, COLUMNS[tag][row]) for row in range(4) for tag in COLUMNS]
DATA = "".join(f"{time},{temp},{pres}\n" for time, temp, pres in ROWS)


def long(header, line, readings=READINGS):
    units, numbers = {"temp": "°C", "pres": "bar"}, {"temp": 7, "pres": 9}
    return "\n".join(
        [
            header,
            *(
                line.format(tag=tag, time=TIMES[row], value=value, unit=units[tag], id=numbers[tag], n=n)
                for n, (tag, row, value) in enumerate(readings)
            ),
        ]
    )


def assert_right(read, columns=COLUMNS):
    assert (read.times, read.columns) == (TIMES, columns)


@pytest.mark.parametrize(
    "heading",
    [
        "TOA5,Roof,CR6,E4041,CR6.Std.10,CPU:a.CR6,5170,Min1\nTIMESTAMP,temp,pres\nTS,Celsius,millibars\n,Avg,Smp",
        "Logger,GL840,V1.52,Site 4,Unit B\nDate Time,temp,pres",
        "Station,Roof,40417\nTime,temp,pres",
        ",Still,\nTime,temp,pres",
        ",Kettle,Column\nTime,temp,pres\n,°C,bar",
        "Time,temp,pres\n,Max,Min",
        "Time,temp,pres\nHigh limit,90,2\nLow limit,40,1",
    ],
)
def test_lines_around_the_header(heading):
    assert_right(Read(f"{heading}\n{DATA}"))


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("Time,TI1,,FI2,\n,Max,Min,Max,Min", ["TI1 Max", "TI1 Min", "FI2 Max", "FI2 Min"]),
        (",Kiln,,Cooler,\nTime,Temp,Draft,Temp,Draft", ["Kiln Temp", "Kiln Draft", "Cooler Temp", "Cooler Draft"]),
        (",P1,P1,P1,P2\nTime,Amps,Flow,Head,Amps\n,A,t/h,m,A", ["P1 Amps", "P1 Flow", "P1 Head", "P2 Amps"]),
        ("Time,TIC1,,,Level\n,PV,SP,OP,", ["TIC1 PV", "TIC1 SP", "TIC1 OP", "Level"]),
        (",Kiln,,Cooler,\nTime,TI1,PI1,TI2,PI2", ["TI1", "PI1", "TI2", "PI2"]),
    ],
)
def test_a_header_of_two_rows(heading, names):
    read = Read(f"{heading}\n{TIMES[0]},1,2,3,4\n{TIMES[1]},5,6,7,8\n")
    assert read.columns == {name: [1 + at, 5 + at] for at, name in enumerate(names)}


def test_a_dead_tag_under_a_header_of_two_rows_keeps_its_name():
    assert Read(f"Time,TI1,TI1\n,Max,Min\n{TIMES[0]},,2\n").columns == {"TI1 Max": [None], "TI1 Min": [2]}


def test_the_header_row_can_be_declared():
    text = "note; one; two\n" * 300 + f"Time,TI1,PI2\nTime,temp,pres\n{DATA}"
    assert_right(Read(text, header_row=302))
    assert refusal(Read, text, header_row=303) == refusal(Read, DATA) == "input.header_row"


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("Zeitpunkt,Messstelle,Messwert", "{time},{tag},{value}"),
        ("a,b,c", "{value},{tag},{time}"),
        ("row,at,uom,ch_no,ch_name,pv", "{n},{time},{unit},{id},{tag},{value}"),
        ("when,site,what,amount,hi_limit", "{time},north,{tag},{value},{id}00"),
        ("Time,Description,Loop,Val", "{time},The {tag} of the still,{tag},{value}"),
        ("Time,Name,Loop,Value", "{time},still,{tag},{value}"),
        ("tag,time,value", "{tag},{time},{value} {unit}"),
    ],
)
@pytest.mark.parametrize("order", [READINGS, sorted(READINGS)], ids=["by time", "by tag"])
def test_a_long_table_under_any_names(header, line, order):
    assert_right(Read(long(header, line, order)))


@pytest.mark.parametrize("order", [READINGS, sorted(READINGS)], ids=["by time", "by tag"])
def test_a_long_table_whose_tags_share_no_time(order):
    lines = [f"2025-03-20T10:0{row}:{10 * (tag == 'pres'):02}Z,{tag},{value}" for tag, row, value in order]
    read = Read("\n".join(["at,what,amount", *lines]))
    assert {tag: list(filter(None, values)) for tag, values in read.columns.items()} == COLUMNS


@pytest.mark.parametrize("order", [READINGS, sorted(READINGS)], ids=["by time", "by tag"])
def test_like_tags_that_share_no_time_are_told_by_their_times(order):
    lines = [f"2025-03-20T10:0{row}:0{int(tag == 'pres')}Z,{tag},{20 + row}.5" for tag, row, _ in order]
    assert sorted(Read("\n".join(["at,what,amount", *lines])).columns) == ["pres", "temp"]


def test_a_long_table_keyed_by_a_number():
    assert_right(Read(long("at,ch,pv", "{time},{id},{value}")), {"7": COLUMNS["temp"], "9": COLUMNS["pres"]})


@pytest.mark.parametrize(
    "text",
    [
        "Time,Grade,Visc\n"
        + "".join(f"{time},{'AABB'[row]},{[10, 11, 50, 51][row]}\n" for row, time in enumerate(TIMES)),
        "Date,Shift,Visc\n"
        + "".join(f"2025-03-2{row // 3},{'ABC'[row % 3]},{10 + row * 7 % 5}.5\n" for row in range(9)),
        "Time,Crew,Visc\n"
        + "".join(f"2025-03-2{n // 3} {n % 3 * 8:02}:00,{'ABC'[n % 3]},{n * 7 % 5}.5\n" for n in range(9)),
    ],
    ids=["a grade", "a shift", "a shift with its hour"],
)
def test_a_wide_table_with_one_number_and_a_word_stays_wide(text):
    assert list(Read(text).columns) == ["Visc"]


def test_a_value_among_several_is_declared_and_not_guessed():
    text = long("at,loop,mean,peak", "{time},{tag},{value},{value}5")
    assert refusal(Read, text) == "input.columns.value"
    assert_right(Read(text, columns={"value": "mean"}))
    assert Read(text, columns={"source": "loop"}).columns["pres.mean"] == COLUMNS["pres"]
    assert Read(text, {"features": ["temp.mean"]}).columns["temp.mean"] == COLUMNS["temp"]
    assert refusal(Read, text, columns={"tag": "lop"}) == "input.columns.tag"


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("time,tag,value,unit_no", "{time},{tag},{value},{pump}"),
        ("at,asset,what,amount", "{time},{pump},{tag},{value}"),
    ],
)
@pytest.mark.parametrize("pumps", [("p1", "p2"), ("1", "2")])
def test_a_second_key_is_part_of_the_tags_name(header, line, pumps):
    lines = [
        line.format(time=TIMES[row], tag=tag, value=value + 100 * at, pump=pump)
        for tag, row, value in READINGS
        for at, pump in enumerate(pumps)
    ]
    read = Read("\n".join([header, *lines]))
    assert_right(
        read,
        {
            f"{pump}.{tag}": [value + 100 * at for value in COLUMNS[tag]]
            for tag in COLUMNS
            for at, pump in enumerate(pumps)
        },
    )
    assert read.warnings == {"shared_field": 1}


def test_a_body_with_one_source_is_named_like_one_with_several():
    text = long("time,pump,tag,value", "{time},p2,{tag},{value}")
    assert list(Read(text, columns={"source": "pump"}).columns) == ["p2.temp", "p2.pres"]
    assert list(Read(text, known=["p1.temp", "p2.temp"]).columns) == ["p2.temp", "p2.pres"]


@pytest.mark.parametrize("header", ["key,ts,bool_v,long_v,dbl_v", "name,time,b,i,r", "tag,time,on,count,value"])
@pytest.mark.parametrize("empty", ["", "NULL"])
def test_a_column_for_each_type_of_value(header, empty):
    lines = [
        line
        for time, temp, _ in ROWS
        for line in (f"temp,{time},_,_,{temp}", f"step,{time},_,3,_", f"run,{time},true,_,_")
    ]
    read = Read("\n".join([header, *(line.replace("_", empty) for line in lines)]))
    assert_right(read, {"temp": COLUMNS["temp"], "step": [3] * 4, "run": [1] * 4})


@pytest.mark.parametrize(("temp", "pres"), [("{}°C", "{}bar"), ("{} K", "{} inH2O"), ("{}%", "{} kg/cm²")])
def test_units_in_every_cell(temp, pres):
    rows = [{"time": time, "temp": temp.format(a), "pres": pres.format(b)} for time, a, b in ROWS]
    text = "time;temp;pres\n" + "\n".join(";".join(row.values()) for row in rows)
    for body in (text, text.replace(".", ","), rows):
        assert_right(Read(body))


def test_a_cell_in_another_unit_is_missing_and_a_name_is_no_quantity():
    cells = ["950 kW,316L", "1.02 MW,304L", "980 kW,316L", "990 kW,316L"]
    read = Read("Time,P,Steel\n" + "".join(f"{time},{cell}\n" for time, cell in zip(TIMES, cells, strict=True)))
    assert (read.columns, read.warnings) == ({"P": [950, None, 980, 990]}, {"bad_value": 1, "text_column": 1})


def scans(make):
    return [make(EPOCHS[row], {tag: values[row] for tag, values in COLUMNS.items()}) for row in range(4)]


GATEWAYS = {
    "a message a scan": scans(
        lambda t, scan: {
            "timestamp": t + 400,
            "values": [{"id": tag, "v": v, "q": True, "t": t} for tag, v in scan.items()],
        }
    ),
    "sparkplug": scans(
        lambda t, scan: {
            "timestamp": t,
            "seq": 3,
            "metrics": [{"name": tag, "dataType": "Float", "value": v} for tag, v in scan.items()],
        }
    ),
    "one sparkplug message": {
        "timestamp": EPOCHS[3],
        "metrics": [{"name": tag, "timestamp": EPOCHS[row], "value": v} for tag, row, v in READINGS],
    },
    "pairs": [{"target": tag, "datapoints": list(zip(values, EPOCHS, strict=True))} for tag, values in COLUMNS.items()],
    "numbers as text": {
        "timestamp": str(EPOCHS[3]),
        "values": [{"id": tag, "v": str(v).replace(".", ","), "t": str(EPOCHS[row])} for tag, row, v in READINGS],
    },
    "values by name": scans(lambda t, scan: {"ts": t, "values": scan}),
    "an object a tag": scans(
        lambda t, scan: {"ts": t, "tags": {tag: {"value": v, "quality": "Good"} for tag, v in scan.items()}}
    ),
    "a list a tag": {
        tag: [{"ts": t, "value": str(v)} for t, v in zip(EPOCHS, values, strict=True)]
        for tag, values in COLUMNS.items()
    },
    "a series a tag": {
        "result": [
            {"name": tag, "points": [{"x": t, "y": v} for t, v in zip(TIMES, values, strict=True)]}
            for tag, values in COLUMNS.items()
        ]
    },
    "opc ua": [
        {"NodeId": tag, "Value": {"Value": v, "SourceTimestamp": TIMES[row], "StatusCode": {"Symbol": "Good"}}}
        for tag, row, v in READINGS
    ],
    "other keys": [{"pt": tag, "num": v, "at": TIMES[row], "qos": 1} for tag, row, v in READINGS],
    "under data": {
        "device": "still",
        "data": [{"sensor": tag, "reading": v, "time": TIMES[row]} for tag, row, v in READINGS],
    },
    "rows under any key": {"count": 4, "records": [{"time": time, "temp": a, "pres": b} for time, a, b in ROWS]},
}


@pytest.mark.parametrize("name", GATEWAYS)
def test_a_gateways_json(name):
    read = Read(GATEWAYS[name], {"features": list(COLUMNS)} if name == "rows under any key" else None, decimal=",")
    assert (read.times, {tag: read.columns.get(tag) for tag in COLUMNS}) == (TIMES, COLUMNS)


def test_one_reading_in_a_message():
    assert Read([{"topic": "temp", "payload": 1.5, "timestamp": EPOCHS[0]}]).columns == {"temp": [1.5]}
    body = [{"pt": "temp", "num": 1.5, "hi": 9.5, "timestamp": EPOCHS[0]}]
    assert Read(body, columns={"tag": "pt", "value": "num"}).columns == {"temp": [1.5]}


def test_a_failed_read_in_a_single_scan():
    scan = [
        {"id": tag, "s": bool(value), "v": value, "t": EPOCHS[0]} for tag, value in (("a", 1.5), ("b", 0), ("c", 3.5))
    ]
    assert Read({"readResults": scan}).columns == {"a": [1.5], "b": [None], "c": [3.5]}


def test_a_feed_of_long_files_still_takes_plain_rows():
    assert Read([{"timestamp": TIMES[0], "temp": 1.5}], columns={"tag": "pt", "value": "num"}).columns == {
        "temp": [1.5]
    }


def test_the_time_of_plain_rows_is_found_under_other_keys():
    rows = [{"event_time": TIMES[0], "temp": 1.5}]
    assert Read(rows).times == TIMES[:1]
