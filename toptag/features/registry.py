"""The registry of feature families."""

from functools import lru_cache

from toptag.features.base import Feature
from toptag.features.families import (
    angularities,
    correlators,
    displacement,
    kinematics,
    multiplicities,
    splittings,
    subjets,
    subjettiness,
    trimming,
)
from toptag.features.prefixes import split_prefix
from toptag.settings import FeatureSettings

# A family is a module with:
#   parse_feature(stem, settings), which returns the Feature for a name without prefix, or None;
#   EXAMPLES, some of its names, which are suggested for a misspelled name.
FAMILIES = [
    kinematics,
    multiplicities,
    subjettiness,
    correlators,
    subjets,
    splittings,
    angularities,
    trimming,
    displacement,
]


@lru_cache(maxsize=4096)
def find_builtin_feature(name: str, settings: FeatureSettings) -> Feature | None:
    """Return the built-in feature `name`, which can have a prefix, or None."""
    prefix, stem = split_prefix(name)
    for family in FAMILIES:
        feature = family.parse_feature(stem, settings)
        if feature is not None and feature.required_prefix in (None, prefix):
            return feature
    return None


def list_example_names() -> list[str]:
    return [name for family in FAMILIES for name in family.EXAMPLES]
