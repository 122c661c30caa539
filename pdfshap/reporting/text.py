"""Formatting of numbers in sentences."""

from collections.abc import Mapping


def format_number(value: float, error: float = 0.0) -> str:
    """Return two significant digits or a whole number, with `error` unless it is zero.

    >>> format_number(-123.4), format_number(0.123, 0.04)
    ('−123', '0.12 ± 0.04')
    """
    text = f"{value:.0f}" if abs(value) >= 10 else f"{value:z.2g}"
    text = text.replace("-", "−")
    return f"{text} ± {format_number(error)}" if error else text


def format_effects(effects: Mapping[str, float]) -> str:
    return ", ".join(f"{name} ({format_number(effect)})" for name, effect in effects.items())


def format_x_range(low: float, high: float) -> str:
    return f"x = {low:.2g}" if low == high else f"x = {low:.2g} to {high:.2g}"
