"""The labels of features on figures, and their groups in reports."""

from shapcore.runtime.reporting.style import escape_mathtext
from toptag.features.custom import CUSTOM_GROUP
from toptag.features.prefixes import PREFIXES, split_prefix
from toptag.features.registry import find_builtin_feature
from toptag.settings import FeatureSettings


def format_feature_label(name: str) -> str:
    r"""Return a feature's label in matplotlib's mathtext. An unknown name stays plain text.

    >>> print(format_feature_label("tau32_b1"), format_feature_label("pruned_mass"))
    $\tau_{32}^{(1)}$ $m$ (pruned) [GeV]
    """
    prefix, stem = split_prefix(name)
    suffix = f" ({PREFIXES[prefix].label})" if prefix else ""
    feature = find_builtin_feature(name, FeatureSettings())
    if feature is None:
        return escape_mathtext(stem) + suffix
    unit = f" [{feature.unit}]" if feature.unit else ""
    return f"${feature.symbol}${suffix}{unit}"


def get_feature_group(name: str) -> str:
    """Return the kind of information that a feature gives. Grooming does not change it.

    >>> get_feature_group("pruned_C2_b1"), get_feature_group("track_mass")
    ('energy correlators', 'charged tracks')
    """
    feature = find_builtin_feature(name, FeatureSettings())
    if feature is None:
        return CUSTOM_GROUP
    prefix, _ = split_prefix(name)
    prefix_group = PREFIXES[prefix].group if prefix else None
    return prefix_group or feature.group
