"""The exception for invalid user input."""

import difflib
from collections.abc import Iterable

_MAX_LISTED_CHOICES = 20


class InputError(ValueError):
    """Invalid input. The message is one line that names the input, the cause and the fix."""


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return a hint for an unknown `name`: the closest valid name, or else all valid names.

    >>> suggest_name("widht", ["width", "scale"])
    "did you mean 'width'?"
    """
    by_lower_case = {choice.lower(): choice for choice in valid_names}
    min_similarity = 0 if len(by_lower_case) > _MAX_LISTED_CHOICES else 0.6
    closest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=min_similarity)
    if closest:
        return f"did you mean {by_lower_case[closest[0]]!r}?"
    return f"choose from {', '.join(by_lower_case.values())}"
