"""The `selection` setting: a condition on columns, interpreted from its syntax tree."""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from shapcore.errors import InputError
from toptag.io.keys import NO_EVENT_NUMBER

_MAX_LENGTH = 1000
_MAX_DEPTH = 100
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.Mod: np.mod, ast.Pow: np.float_power, ast.USub: np.negative, ast.UAdd: np.positive,
    ast.And: operator.and_, ast.Or: operator.or_,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne,
}  # fmt: skip
_FUNCTIONS = {"abs": np.abs, "sqrt": np.sqrt, "log": np.log, "exp": np.exp, "isnan": np.isnan}
# The logical operators of ROOT and pandas. As keywords, they bind less tightly than comparisons.
_KEYWORDS = {"&": " and ", "|": " or ", "~": " not ", "!": " not "}
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`(?P<column>[^`]+)`|(?P<logical>&&?|\|\|?|~|!(?!=))""")
_HINT = "write comparisons of columns, as in mass > 100 and abs(eta) < 2"


class Selection:
    """A parsed condition. A column whose name is not an identifier is written in backticks.

    >>> table = pd.DataFrame({"mass": [80, 170, 175], "eta": [0.1, -2.4, 1.0]})
    >>> Selection("100 < mass < 200 && abs(eta) < 2").evaluate(table).tolist()
    [False, False, True]
    """

    def __init__(self, text: str) -> None:
        if len(text) > _MAX_LENGTH:
            raise InputError(f"has {len(text)} characters, over the limit of {_MAX_LENGTH}")
        self.text = text
        self._quoted_columns: dict[str, str] = {}
        try:
            source = " ".join(_TOKEN.sub(self._translate_token, text).splitlines())
            self._root = ast.parse(source.strip(), mode="eval").body
        except SyntaxError as error:
            raise InputError(f"cannot parse {text!r}; {_HINT}") from error
        self.columns: list[str] = []
        self._validate_node(self._root)

    def _translate_token(self, token: re.Match[str]) -> str:
        if token["column"]:
            identifier = f"_quoted_{len(self._quoted_columns)}"
            self._quoted_columns[identifier] = token["column"]
            return f" {identifier} "
        return _KEYWORDS[token["logical"][0]] if token["logical"] else token[0]

    def _validate_node(self, node: ast.expr, depth: int = 0) -> None:
        """Reject unsupported syntax, and add the node's columns to `columns`."""
        operands: list[ast.expr] = []
        match node:
            case _ if depth > _MAX_DEPTH:
                raise InputError(f"is nested deeper than the limit of {_MAX_DEPTH}")
            case ast.Name(name):
                self.columns = [*dict.fromkeys([*self.columns, self._get_column_name(name)])]
            case ast.Constant(int() | float() | str()):
                pass
            case ast.BoolOp(_, values):
                operands = values
            case ast.UnaryOp(_, operand):
                operands = [operand]
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                operands = [left, right]
            case ast.Compare(left, [ast.In() | ast.NotIn()], [ast.List(items) | ast.Tuple(items)]):
                operands = [left, *items]
            case ast.Compare(left, ops, others) if all(type(op) in _OPERATORS for op in ops):
                operands = [left, *others]
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                operands = [argument]
            case _:
                raise InputError(f"{ast.unparse(node)!r:.60} is not supported; {_HINT}")
        for operand in operands:
            self._validate_node(operand, depth + 1)

    def _get_column_name(self, identifier: str) -> str:
        name = self._quoted_columns.get(identifier, identifier)
        return "event_number" if name == "event" else name  # the column `event` holds hashes

    def evaluate(self, table: pd.DataFrame) -> np.ndarray:
        """Return whether each row satisfies the condition. NaN satisfies only `!=`."""
        if "event_number" in self.columns and (table["event_number"] == NO_EVENT_NUMBER).any():
            raise InputError(f"selection: {self.text!r} needs event numbers, which some jets lack")
        try:
            with np.errstate(all="ignore"):
                return np.broadcast_to(self._evaluate_condition(self._root, table), len(table))
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"selection: {self.text!r} mixes text, numbers or conditions; {_HINT}"
            ) from error

    def _evaluate_condition(self, node: ast.expr, table: pd.DataFrame) -> np.ndarray:
        """Evaluate a node whose values must be booleans, or flags of 0 and 1."""
        values = self._evaluate_node(node, table)
        if values.dtype != bool and not np.isin(values, (0, 1)).all():
            raise TypeError(f"{ast.unparse(node)} is not a condition")
        return values.astype(bool)

    def _evaluate_node(self, node: ast.expr, table: pd.DataFrame) -> np.ndarray:
        def evaluate(operand: ast.expr) -> np.ndarray:
            values = np.asarray(self._evaluate_node(operand, table))
            return values.astype(int) if values.dtype == bool else values  # True + True is 2

        match node:
            case ast.Name(name):
                return table[self._get_column_name(name)].to_numpy()
            case ast.Constant(value):
                return np.asarray(value)
            case ast.BoolOp(op, values):
                conditions = (self._evaluate_condition(value, table) for value in values)
                return reduce(_OPERATORS[type(op)], conditions)
            case ast.UnaryOp(ast.Not(), operand):
                return ~self._evaluate_condition(operand, table)
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](evaluate(operand))
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](evaluate(left), evaluate(right))
            case ast.Compare(left, [op], [ast.List(items) | ast.Tuple(items)]):
                matches = (_compare(ast.Eq(), evaluate(left), evaluate(item)) for item in items)
                return reduce(operator.or_, matches, np.asarray(False)) ^ isinstance(op, ast.NotIn)
            case ast.Compare(left, ops, others):
                pairs = zip(ops, pairwise(map(evaluate, [left, *others])), strict=True)
                return reduce(operator.and_, (_compare(op, *pair) for op, pair in pairs))
            case ast.Call(ast.Name(name), [argument]):
                return _FUNCTIONS[name](evaluate(argument))
        raise AssertionError(f"{ast.unparse(node)} passed validation")


def _compare(op: ast.cmpop, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if (left.dtype.kind in "OU") != (right.dtype.kind in "OU"):
        left, right = left.astype(float), right.astype(float)  # numeric labels are stored as text
    return np.asarray(_OPERATORS[type(op)](left, right))
