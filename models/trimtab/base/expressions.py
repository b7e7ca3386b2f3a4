"""Arithmetic over tags, parsed into a small tree of allowed operations. No text is ever run as code.

>>> ratio = parse("REFLUX / `21FI-1.PV`")
>>> tags_in(ratio)
('REFLUX', '21FI-1.PV')
>>> evaluate(ratio, {"REFLUX": np.array([6.0, 6.0]), "21FI-1.PV": np.array([2.0, 0.0])})
array([ 3., nan])
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.limits import MAX_MAGNITUDE

MAX_LENGTH = 500
MAX_DEPTH = 20
MAX_TERMS = 500
"""With the derived inputs that an expression uses written out."""

_OPERATORS: dict[str, np.ufunc] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_OF_ONE: dict[str, np.ufunc] = {"log": np.log, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs}
_OF_SEVERAL: dict[str, np.ufunc] = {"min": np.minimum, "max": np.maximum}
_NEGATE = "negate"
_BARE_TAG = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)|(?P<name>{_BARE_TAG})|`(?P<quoted>(?:[^`]|``)+)`"
    r"|(?P<sign>\*\*|[-+*/^(),])|(?P<stray>\S)"
)


@dataclass(frozen=True)
class Operation:
    name: str
    operands: tuple["Expression", ...]


Expression = Operation | str | float
"""An operation, a tag's name or a number."""


class ExpressionError(ValueError):
    def __init__(self, cause: str, index: int) -> None:
        super().__init__(f"{cause} at position {index + 1}")


def parse(text: str) -> Expression:
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"the limit of {MAX_LENGTH} characters is passed", MAX_LENGTH)
    return _Parser(text).whole()


@dataclass(frozen=True)
class _Token:
    kind: str
    text: str
    index: int


class _Parser:
    def __init__(self, text: str) -> None:
        found = [(match.lastgroup or "", match) for match in _TOKEN.finditer(text)]
        tokens = [_Token(kind, match[kind], match.start()) for kind, match in found]
        self._ahead = [_Token("end", "", len(text)), *reversed(tokens)]

    def whole(self) -> Expression:
        expression = self._sum(0)
        if self._ahead[-1].kind != "end":
            raise self._unexpected("an operator")
        return expression

    def _take(self, *signs: str) -> str | None:
        token = self._ahead[-1]
        return self._ahead.pop().text if token.kind == "sign" and token.text in signs else None

    def _unexpected(self, wanted: str) -> ExpressionError:
        token = self._ahead[-1]
        found = "the end" if token.kind == "end" else repr(token.text[:40])
        hint = "" if token.kind in ("end", "sign") else " (put a tag such as `21FI-1.PV` in backticks)"
        return ExpressionError(f"expected {wanted}{hint}, but found {found}", token.index)

    def _sum(self, depth: int) -> Expression:
        left = self._product(depth)
        while sign := self._take("+", "-"):
            left = Operation(sign, (left, self._product(depth)))
        return left

    def _product(self, depth: int) -> Expression:
        left = self._signed(depth)
        while sign := self._take("*", "/"):
            left = Operation(sign, (left, self._signed(depth)))
        return left

    def _signed(self, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise ExpressionError(f"the limit of {MAX_DEPTH} nested levels is passed", self._ahead[-1].index)
        if sign := self._take("-", "+"):
            operand = self._signed(depth + 1)
            return Operation(_NEGATE, (operand,)) if sign == "-" else operand
        base = self._operand(depth)
        return Operation("^", (base, self._signed(depth + 1))) if self._take("^", "**") else base

    def _operand(self, depth: int) -> Expression:
        if self._take("("):
            inner = self._sum(depth + 1)
            self._close()
            return inner
        if self._ahead[-1].kind not in ("number", "name", "quoted"):
            raise self._unexpected("a tag, a number or '('")
        token = self._ahead.pop()
        if token.kind == "number":
            if float(token.text) > MAX_MAGNITUDE:
                raise ExpressionError(f"a number is beyond {MAX_MAGNITUDE:g}", token.index)
            return float(token.text)
        if token.kind == "name" and self._take("("):
            return self._call(token, depth)
        return token.text.replace("``", "`")

    def _call(self, function: _Token, depth: int) -> Expression:
        name = function.text.lower()
        if name not in _OF_ONE and name not in _OF_SEVERAL:
            known = ", ".join([*_OF_ONE, *_OF_SEVERAL])
            raise ExpressionError(f"{function.text[:40]!r} is not one of the functions {known},", function.index)
        operands = [self._sum(depth + 1)]
        while self._take(","):
            operands.append(self._sum(depth + 1))
        self._close()
        if (len(operands) == 1) != (name in _OF_ONE):
            raise ExpressionError(f"{name} takes {'one value' if name in _OF_ONE else 'two or more'}", function.index)
        return Operation(name, tuple(operands))

    def _close(self) -> None:
        if not self._take(")"):
            raise self._unexpected("')'")


def parse_all(texts: Mapping[str, str]) -> dict[str, Expression]:
    """Named expressions that may use each other, each written out in real tags. Letter case does not matter."""
    names = {name.casefold(): name for name in texts}
    if len(names) < len(texts):
        raise ValueError("two names differ only in letter case")
    trees = {}
    for name, text in texts.items():
        try:
            trees[name] = parse(text)
        except ExpressionError as error:
            raise ValueError(f"in {name!r}, {error}") from None

    def written_out(name: str) -> Expression:
        terms = 0

        def expand(node: Expression, within: tuple[str, ...], level: int) -> Expression:
            nonlocal terms
            terms += 1
            if terms > MAX_TERMS or level > MAX_TERMS // 4:
                raise ValueError(f"{name!r} has too many terms, with the derived inputs that it uses written out")
            if isinstance(node, Operation):
                return Operation(node.name, tuple([expand(operand, within, level + 1) for operand in node.operands]))
            if isinstance(node, str) and (used := names.get(node.casefold())):
                if used in within:
                    raise ValueError(f"{used!r} is defined by itself. Give it a name that no tag has")
                return expand(trees[used], (*within, used), level + 1)
            return node

        return expand(trees[name], (name,), 0)

    return {name: written_out(name) for name in sorted(texts)}


def tags_in(expression: Expression) -> tuple[str, ...]:
    if isinstance(expression, Operation):
        return tuple(dict.fromkeys([tag for operand in expression.operands for tag in tags_in(operand)]))
    return (expression,) if isinstance(expression, str) else ()


def evaluate(expression: Expression, readings: Mapping[str, Floats]) -> Floats:
    """NaN wherever a step has no finite result, as in a division by zero."""
    with np.errstate(all="ignore"):
        values = _value(expression, readings)
    return np.where(np.abs(values) <= MAX_MAGNITUDE, values, np.nan)


def _value(node: Expression, readings: Mapping[str, Floats]) -> Floats:
    if not isinstance(node, Operation):
        return readings[node] if isinstance(node, str) else np.array(node)
    operands = [_value(operand, readings) for operand in node.operands]
    if len(operands) == 1:
        result = (np.negative if node.name == _NEGATE else _OF_ONE[node.name])(operands[0])
    else:
        result = reduce(_OPERATORS.get(node.name) or _OF_SEVERAL[node.name], operands)
    if node.name == "^":
        # 1 ^ NaN and NaN ^ 0 are 1.
        result = result + 0 * (operands[0] + operands[1])
    return np.where(np.isfinite(result), result, np.nan)


def undefined_by(expression: Expression, row: Mapping[str, Floats]) -> str | None:
    """The tag that leaves the expression without a value in one row: it is missing, or it is the zero divided by."""
    if not np.isnan(evaluate(expression, row)).any():
        return None
    if not isinstance(expression, Operation):
        return expression if isinstance(expression, str) else None
    for operand in expression.operands:
        if tag := undefined_by(operand, row):
            return tag
    return next(iter(tags_in(expression.operands[-1]) or tags_in(expression)), None)


def quoted(tag: str) -> str:
    return tag if re.fullmatch(_BARE_TAG, tag) else "`" + tag.replace("`", "``") + "`"


def as_text(node: Expression, tag: Callable[[str], str] = quoted, function: Callable[[str], str] = str) -> str:
    """With every operation in brackets, because a spreadsheet reads -x^2 differently from everyone else."""
    if not isinstance(node, Operation):
        return tag(node) if isinstance(node, str) else repr(node)
    operands = [as_text(operand, tag, function) for operand in node.operands]
    if node.name == _NEGATE:
        return f"(-{operands[0]})"
    if node.name in _OPERATORS:
        return f"({operands[0]} {node.name} {operands[1]})"
    return f"{function(node.name)}({', '.join(operands)})"
