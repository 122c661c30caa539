"""Every figure of the reports, as a function that takes a result and returns a `Figure`."""

from toptag.reporting.distillation_section import plot_variance_shares
from toptag.reporting.figures.comparisons import (
    plot_dropped_correlations,
    plot_grid,
    plot_importance_by_matching,
    plot_reduced_rocs,
    plot_robustness,
)
from toptag.reporting.figures.decisions import plot_decisions, plot_single_decisions
from toptag.reporting.figures.distributions import (
    plot_decay_kinematics,
    plot_ellipses,
    plot_feature_distributions,
    plot_pruning_effect,
    plot_softest_quark_profiles,
)
from toptag.reporting.figures.jet_displays import plot_event_display, plot_example_jet
from toptag.reporting.figures.performance import (
    plot_confusion_matrix,
    plot_efficiency_profiles,
    plot_pair_rocs,
    plot_roc,
    plot_scores,
    plot_sculpting,
)
from toptag.reporting.figures.shap_values import (
    plot_beeswarm,
    plot_dependence,
    plot_group_separation,
    plot_importance,
    plot_interactions,
)
from toptag.reporting.figures.subjet_profiles import (
    plot_origin_shares,
    plot_subjet_interactions,
    plot_subjet_profiles,
)
from toptag.reporting.figures.transfer import plot_shift, plot_shifted_features

__all__ = [
    "plot_beeswarm",
    "plot_confusion_matrix",
    "plot_decay_kinematics",
    "plot_decisions",
    "plot_dependence",
    "plot_dropped_correlations",
    "plot_efficiency_profiles",
    "plot_ellipses",
    "plot_event_display",
    "plot_example_jet",
    "plot_feature_distributions",
    "plot_grid",
    "plot_group_separation",
    "plot_importance",
    "plot_importance_by_matching",
    "plot_interactions",
    "plot_origin_shares",
    "plot_pair_rocs",
    "plot_pruning_effect",
    "plot_reduced_rocs",
    "plot_robustness",
    "plot_roc",
    "plot_scores",
    "plot_sculpting",
    "plot_shift",
    "plot_shifted_features",
    "plot_single_decisions",
    "plot_softest_quark_profiles",
    "plot_subjet_interactions",
    "plot_subjet_profiles",
    "plot_variance_shares",
]
