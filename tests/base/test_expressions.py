import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.base.expressions import ExpressionError, as_text, evaluate, parse, parse_all, tags_in, undefined_by

ROW = {"A": np.array([6.0]), "B.PV": np.array([2.0]), "21FI-1": np.array([0.0]), "GONE": np.array([np.nan])}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("A - B.PV - 1", 3),
        ("A / B.PV * 3 + `21FI-1`", 9),
        ("-B.PV^2", -4),
        ("2 ** 3 ** B.PV", 512),
        ("A * B.PV^-1", 3),
        ("LOG(exp(A)) + sqrt(abs(-4e0))", 8),
        ("min(A, B.PV, 3) + max(.5, -A)", 2.5),
    ],
)
def test_arithmetic(text, value):
    assert evaluate(parse(text), ROW) == pytest.approx([value])
    assert parse(as_text(parse(text))) == parse(text)


@pytest.mark.parametrize(
    ("text", "tag"),
    [
        ("A / `21FI-1`", "21FI-1"),
        ("min(A / `21FI-1`, 5)", "21FI-1"),
        ("1 / (A / `21FI-1`)", "21FI-1"),
        ("A + log(`21FI-1`)", "21FI-1"),
        ("sqrt(-B.PV)", "B.PV"),
        ("A ^ 99", "A"),
        ("max(A, GONE)", "GONE"),
        ("A * GONE ^ 0", "GONE"),
    ],
)
def test_what_has_no_value_is_missing_and_names_its_tag(text, tag):
    assert np.isnan(evaluate(parse(text), ROW)).all()
    assert undefined_by(parse(text), ROW) == tag


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A + * B", "found '\\*' at position 5"),
        ("(A + B", "expected '\\)', but found the end at position 7"),
        ("A / 21FI", "backticks.* at position 7"),
        ("A + `B", "position 5"),
        ("", "position 1"),
        ("1 + __import__('os')", "not one of the functions .* at position 5"),
        ("A[0]", "position 2"),
        ("log(A, 2)", "log takes one value"),
        ("min(A)", "two or more"),
        ("1e999", "beyond"),
        ("(" * 30 + "A" + ")" * 30, "20 nested levels"),
        ("-" * 400 + "A", "20 nested levels"),
        ("A+" * 300 + "A", "500 characters"),
    ],
)
def test_a_bad_expression_is_refused_with_its_position(text, message):
    with pytest.raises(ExpressionError, match=message):
        parse(text)


def test_expressions_build_on_each_other_within_limits():
    assert tags_in(parse_all({"Z": "A / B", "Y": "log(z) * C"})["Y"]) == ("A", "B", "C")
    with pytest.raises(ValueError, match="defined by itself"):
        parse_all({"Z": "Y + 1", "Y": "2 * Z"})
    with pytest.raises(ValueError, match="too many terms"):
        parse_all({f"D{level}": f"D{level + 1} * D{level + 1}" for level in range(40)})


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"A()+-*/^,` 20.e", "log(", "min(", "B.PV"]), max_size=12).map("".join))
def test_any_text_is_refused_or_gives_a_value_or_a_gap(text):
    try:
        expression = parse(text)
    except ExpressionError:
        return
    assert not np.isinf(evaluate(expression, dict.fromkeys(tags_in(expression), ROW["A"]))).any()
    assert parse(as_text(expression)) == expression
