"""The registry of prefixes. A prefix selects the particles on which a feature is computed."""

from collections.abc import Callable
from dataclasses import dataclass

from toptag.features.base import JetView
from toptag.features.families.displacement import select_displaced_tracks
from toptag.io.records import Constituents, ParticleFlow, Tracker
from toptag.jets.grooming import find_soft_drop_nodes, prune_jets
from toptag.settings import FeatureSettings


@dataclass(frozen=True)
class Prefix:
    """The definition of a prefix.

    Attributes:
        label: The text that follows a feature's symbol on figures.
        select: Returns the selected particles, given the ungroomed jets.
        tracker: The tracker information that the input must have.
        group: The group of all its features, or None to keep each feature's own.
    """

    label: str
    select: Callable[[JetView, FeatureSettings], Constituents]
    tracker: Tracker = "none"
    group: str | None = None


def _select_pruned(view: JetView, settings: FeatureSettings) -> Constituents:
    pruning, kinematics = settings.pruning, view.kinematics
    r_cuts = pruning.r_cut_factor * 2 * kinematics["mass"] / kinematics["jet_pt"]
    return prune_jets(view.jets, pruning.z_cut, r_cuts)


def _select_soft_dropped(view: JetView, settings: FeatureSettings) -> Constituents:
    history, soft_drop = view.cambridge_history, settings.soft_drop
    nodes = find_soft_drop_nodes(history, soft_drop.z_cut, soft_drop.beta, soft_drop.r0)
    return history.select_particles(nodes)


def _select_from_flow(
    select: Callable[[ParticleFlow], ParticleFlow],
) -> Callable[[JetView, FeatureSettings], Constituents]:
    def select_candidates(view: JetView, settings: FeatureSettings) -> Constituents:
        if view.flow is None:
            raise ValueError("this prefix requires particle-flow candidates, but flow is None")
        return select(view.flow).candidates

    return select_candidates


PREFIXES = {
    "pruned": Prefix("pruned", _select_pruned),
    "softdrop": Prefix("soft drop", _select_soft_dropped),
    "pf": Prefix("PF", _select_from_flow(lambda flow: flow), "particle_flow", "particle flow"),
    "track": Prefix(
        "tracks",
        _select_from_flow(lambda flow: flow.filter(flow.is_track)),
        "particle_flow",
        "charged tracks",
    ),
    "displaced": Prefix(
        "displaced", _select_from_flow(select_displaced_tracks), "displacement", "displaced tracks"
    ),
}


def split_prefix(name: str) -> tuple[str, str]:
    """Return the prefix of a feature name, or "", and the rest of the name.

    >>> split_prefix("pruned_C2_b1"), split_prefix("C2_b1")
    (('pruned', 'C2_b1'), ('', 'C2_b1'))
    """
    prefix, _, stem = name.partition("_")
    return (prefix, stem) if prefix in PREFIXES else ("", name)


def get_required_tracker(name: str) -> Tracker:
    """Return the tracker information that the feature `name` requires."""
    prefix, _ = split_prefix(name)
    return PREFIXES[prefix].tracker if prefix else "none"
