"""Features of subjets, named `<subjet definition>_<variable>`, such as `kt3_m1`."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from operator import attrgetter
from typing import Self

import numpy as np

from toptag.features.base import Feature, JetView, Quantity
from toptag.features.subjet_variables import Subjets
from toptag.jets.clustering import ClusterHistory, cluster_particles
from toptag.settings import FeatureSettings

EXAMPLES = ("kt3_m1", "kt3_z1", "kt3_dr12", "kt3_pair1", "kt3_bare", "kt3_mW", "Q_W")
_GROUP = "subjets"
_TOP_MASS = 173.0  # GeV
_INDEXED_VARIABLES = {  # symbol, unit, attribute of Subjets
    "m": ("m", "GeV", "mass"),
    "z": ("z", "", "pt_fraction"),
    "n": ("n", "", "multiplicity"),
    "lha": (r"\mathrm{LHA}", "", "les_houches_angularity"),
    "pair": (r"m^\mathrm{pair}", "GeV", "sorted_pair_masses"),
}
_TOP_DECAY_VARIABLES = {  # symbol, unit
    "mW": ("m_W", "GeV"),
    "fW": ("f_W", ""),
    "zb": ("z_b", ""),
    "helicity": (r"|\cos\theta_h|", ""),
    "mmin": (r"m_\mathrm{min}", "GeV"),
    "rmin": (r"m_\mathrm{min}/m_{123}", ""),
    "rmax": (r"m_\mathrm{max}/m_{123}", ""),
}


@dataclass(frozen=True)
class ExclusiveSubjets(Quantity):
    """`count` exclusive kT subjets."""

    count: int

    @classmethod
    def compute_all(cls, quantities: Sequence[Self], view: JetView) -> list[Subjets]:
        history = view.kt_history
        return [Subjets(history, history.find_exclusive_jets(q.count)) for q in quantities]


@dataclass(frozen=True)
class AntiKtSubjets(Quantity):
    """The `count` hardest anti-kT subjets of `radius`."""

    count: int
    radius: float

    @classmethod
    def compute_all(cls, quantities: Sequence[Self], view: JetView) -> list[Subjets]:
        @cache
        def cluster_jets(radius: float) -> ClusterHistory:
            return cluster_particles(view.jets, "antikt", radius)

        return [
            Subjets(cluster_jets(q.radius), cluster_jets(q.radius).find_hardest_jets(q.count))
            for q in quantities
        ]


@dataclass(frozen=True)
class TopTriplet(Quantity):
    """The three of `candidate_count` exclusive kT subjets whose bare mass is nearest the top's."""

    candidate_count: int

    @classmethod
    def compute_all(cls, quantities: Sequence[Self], view: JetView) -> list[Subjets]:
        history, results = view.kt_history, []
        for triplet in quantities:
            candidates = Subjets(history, history.find_exclusive_jets(triplet.candidate_count))
            indices = range(triplet.candidate_count)
            triplets, pairs = list(combinations(indices, 3)), list(combinations(indices, 2))
            pair_indices = [list(map(pairs.index, combinations(t, 2))) for t in triplets]
            masses = np.sqrt(candidates.bare_pair_masses_squared[:, pair_indices].sum(axis=-1))
            best = np.array(triplets)[np.abs(masses - _TOP_MASS).argmin(axis=1)]
            results.append(Subjets(history, np.take_along_axis(candidates.nodes, best, axis=1)))
        return results


def _parse_definition(name: str) -> tuple[Quantity, int, str] | None:
    """Return the subjets `name`, their number, and their symbol."""
    if match := re.fullmatch(r"kt([2-9])", name):
        return ExclusiveSubjets(int(match[1])), int(match[1]), rf"{match[1]}\,k_\mathrm{{T}}"
    if match := re.fullmatch(r"antikt([2-9])_r(0\.0*[1-9]\d*)", name):
        count, radius = int(match[1]), float(match[2])
        return AntiKtSubjets(count, radius), count, rf"{count}\,R_{{{radius:g}}}"
    if match := re.fullmatch(r"triplet([4-9])", name):
        return TopTriplet(int(match[1])), 3, rf"3/{match[1]}\,k_\mathrm{{T}}"
    return None


def _parse_variable(
    name: str, count: int
) -> tuple[str, str, Callable[[Subjets], np.ndarray]] | None:
    """Return the symbol, unit and formula of the variable `name` of `count` subjets."""
    if name == "bare":
        return r"m_\mathrm{bare}", "GeV", attrgetter("bare_mass")
    if name == "nW" and count == 3:
        return "n_W", "", Subjets.count_w_constituents
    if name in _TOP_DECAY_VARIABLES and count == 3:
        return *_TOP_DECAY_VARIABLES[name], lambda subjets: subjets.top_decay[name]
    if (match := re.fullmatch(r"dr([1-9])([1-9])", name)) and match[1] < match[2] <= str(count):
        i, j = int(match[1]) - 1, int(match[2]) - 1
        return rf"\Delta R_{{{i + 1}{j + 1}}}", "", lambda subjets: subjets.compute_distance(i, j)
    if (match := re.fullmatch(r"([a-z]+)([1-9])", name)) and match[1] in _INDEXED_VARIABLES:
        (letter, unit, attribute), rank = _INDEXED_VARIABLES[match[1]], int(match[2])
        if rank <= (math.comb(count, 2) if match[1] == "pair" else count):
            return f"{letter}_{{{rank}}}", unit, lambda s: getattr(s, attribute)[:, rank - 1]
    return None


def parse_feature(stem: str, settings: FeatureSettings) -> Feature | None:
    if stem == "Q_W":
        inputs = (ExclusiveSubjets(3),)
        return Feature("Q_W", _GROUP, inputs, lambda s: s.sorted_pair_masses[:, -1], "GeV")
    definition_name, _, variable_name = stem.rpartition("_")
    if (definition := _parse_definition(definition_name)) is None:
        return None
    subjets, count, subjet_symbol = definition
    if (variable := _parse_variable(variable_name, count)) is None:
        return None
    symbol, unit, formula = variable
    return Feature(rf"{symbol}\,[{subjet_symbol}]", _GROUP, (subjets,), formula, unit)
