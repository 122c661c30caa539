"""The choice of signal and background among the outputs of a model."""

from collections.abc import Sequence

from shapcore.errors import InputError, suggest_name

# The outputs of JetClass and the top-tagging reference set, under toptag's labels.
_LABEL_SYNONYMS = {
    "top": ("tbqq", "istop"),
    "w": ("wqq",),
    "z": ("zqq",),
    "h": ("hbb",),
    "qcd": ("isqcd",),
    "gluon": ("qcd", "isqcd"),
    "quark": ("qcd", "isqcd"),
}


def find_class(label: str, class_names: Sequence[str]) -> int | None:
    """Return the index of `label`, ignoring case and weaver's prefixes, or None."""

    def strip(name: str) -> str:
        return name.lower().removeprefix("label_").removeprefix("jet_")

    if label in class_names:
        return class_names.index(label)
    stripped = list(map(strip, class_names))
    candidates = (strip(label), *_LABEL_SYNONYMS.get(strip(label), ()))
    return next((stripped.index(name) for name in candidates if name in stripped), None)


def select_class_pair(
    class_names: Sequence[str], signal: str | None, background: str | None, model_name: str
) -> tuple[int, int]:
    """Return the indices of the signal and the background.

    The signal defaults to top. The background defaults to the only other class, or to QCD.
    """

    def require_class(label: str | None, option: str, defaults: Sequence[str]) -> int:
        for candidate in defaults if label is None else [label]:
            if (index := find_class(candidate, class_names)) is not None:
                return index
        if label is None:
            raise InputError(f"{model_name}: choose --{option} from {', '.join(class_names):.300}")
        raise InputError(
            f"{model_name}: has no class {label!r}; {suggest_name(label, class_names)}"
        )

    if len(class_names) == 2 and signal is None and background is not None:
        background_index = require_class(background, "background", ())
        return 1 - background_index, background_index
    signal_index = require_class(signal, "signal", ["top"])
    defaults = [class_names[1 - signal_index]] if len(class_names) == 2 else ["qcd", "gluon"]
    background_index = require_class(background, "background", defaults)
    if signal_index == background_index:
        name = class_names[signal_index]
        raise InputError(f"{model_name}: signal and background are both {name}; change one")
    return signal_index, background_index
