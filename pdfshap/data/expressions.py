"""The expressions of cut rules, interpreted over arrays from their syntax tree."""

import ast
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

_MAX_LENGTH = 500
_FUNCTIONS = {"sqrt": np.sqrt, "log": np.log, "fabs": np.abs, "abs": np.abs}
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.Pow: np.power, ast.Mod: np.mod, ast.USub: np.negative, ast.UAdd: np.positive,
    ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal,
    ast.Eq: np.equal, ast.NotEq: np.not_equal,
    ast.And: np.logical_and, ast.Or: np.logical_or, ast.Not: np.logical_not,
}  # fmt: skip

type VariableLookup = Callable[[str], Any]


def _evaluate_node(node: ast.expr, get_variable: VariableLookup) -> Any:
    def evaluate(child: ast.expr) -> np.ndarray:
        return np.asarray(_evaluate_node(child, get_variable), dtype=float)

    match node:
        case ast.Constant(value=int() | float() as value):
            return value
        case ast.Name(id=name):
            return get_variable(name)
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in _FUNCTIONS:
            return _FUNCTIONS[name](evaluate(argument))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](evaluate(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](evaluate(left), evaluate(right))
        case ast.BoolOp(op, values):
            return reduce(_OPERATORS[type(op)], map(evaluate, values))
        case ast.Compare(left, ops, others) if all(type(op) in _OPERATORS for op in ops):
            terms = [evaluate(child) for child in (left, *others)]
            results = (_OPERATORS[type(op)](*terms[i : i + 2]) for i, op in enumerate(ops))
            return reduce(np.logical_and, results)
    raise ValueError(
        f"{ast.unparse(node)!r} is not supported; use numbers, variables, arithmetic, "
        f"comparisons, and, or, not, {', '.join(_FUNCTIONS)}"
    )


def evaluate_expression(text: str, get_variable: VariableLookup) -> Any:
    """Return the value of a Python expression, elementwise. No code in `text` is executed.

    >>> evaluate_expression("1 < sqrt(x) <= 2", lambda name: np.array([1, 4, 9])).tolist()
    [False, True, False]
    """
    if len(text) > _MAX_LENGTH:
        raise ValueError(f"is longer than {_MAX_LENGTH} characters; split it into several rules")
    try:
        tree = ast.parse(" ".join(text.split()), mode="eval")
        with np.errstate(all="ignore"):
            return _evaluate_node(tree.body, get_variable)
    except (SyntaxError, OverflowError, RecursionError) as error:
        raise ValueError(f"{text!r} is not a valid expression; write one like x > 0.1") from error


def validate_expression(text: str) -> str:
    """Return `text`, or raise `ValueError` if it cannot be evaluated."""
    evaluate_expression(text, lambda name: 1.0)
    return text
