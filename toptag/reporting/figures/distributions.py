"""Figures of the studies `truth`, `distributions` and `ellipse`."""

from itertools import product

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from shapcore.errors import InputError
from toptag.features.sets import expand_feature_names
from toptag.reporting.axes import (
    AxisRange,
    add_color_bar,
    choose_density_bin_count,
    draw_density,
    draw_histogram,
    find_axis_range,
)
from toptag.reporting.canvas import apply_style, create_figure, create_panels, set_heading
from toptag.reporting.text import (
    format_axis_label,
    format_class,
    format_matching_label,
    format_phase_space,
    format_symbol,
)
from toptag.studies.distributions import DistributionStudy, FeatureComparison, JetClass
from toptag.studies.ellipse import PLANE, EllipseStudy
from toptag.studies.truth import PT_FRACTION_EDGES, QUARKS, TruthStudy
from toptag.training.datasets import LabeledJets
from toptag.training.settings import DEFAULT_SIGNAL

HISTOGRAM_TAIL = 0.01
_DENSITY_LABEL = "Fraction per cell"


def _format_jet_class(jet_class: JetClass) -> str:
    if jet_class.label == DEFAULT_SIGNAL:
        return f"top, {format_matching_label(jet_class.match)}"
    return format_class(jet_class.label)


def format_cuts(comparison: FeatureComparison) -> str:
    """Return the cuts as plain text."""
    if not comparison.mass_window:
        return "any mass"
    window = "{:g} < m < {:g} GeV".format(*comparison.mass_window)
    return f"{window}, C2 > {comparison.min_c2}" if comparison.min_c2 else window


def _get_tops(study: TruthStudy) -> LabeledJets:
    if study.tops is None:
        raise InputError("the samples lack the momenta of the top and its quarks; use event files")
    return study.tops


@apply_style
def plot_decay_kinematics(study: TruthStudy) -> Figure:
    """Plot the quarks' pT fractions against their angles, and the top's pT against the jet's."""
    tops, norm = _get_tops(study), LogNorm()
    bin_count = choose_density_bin_count(len(tops))
    figure, (*quark_panels, pt_axes) = create_panels(study.phase_space, 3)
    quark_groups = {"b": QUARKS[:1], "light quark": QUARKS[1:]}
    for axes, (name, quarks) in zip(quark_panels, quark_groups.items(), strict=True):
        distance, fraction = (
            np.concatenate([tops.get_column(f"{quark}_{quantity}") for quark in quarks])
            for quantity in ("top_dr", "pt_fraction")
        )
        weight, ranges = np.tile(tops.weight, len(quarks)), (AxisRange(0, 2), AxisRange(0, 1))
        mesh = draw_density(axes, (distance, fraction), weight, ranges, bin_count, norm)
        axes.set_xlabel(rf"$\Delta R$({name}, top)")
        axes.set_ylabel(rf"$p_\mathrm{{T}}$({name}) / $p_\mathrm{{T}}$(top)")
    add_color_bar(quark_panels[1:], mesh, _DENSITY_LABEL)
    jet_pt, top_pt = tops.get_column("jet_pt"), tops.get_column("top_pt")
    ranges = find_axis_range(jet_pt, "jet_pt", 0), find_axis_range(top_pt, "jet_pt")
    mesh = draw_density(pt_axes, (jet_pt, top_pt), tops.weight, ranges, bin_count)
    add_color_bar([pt_axes], mesh, _DENSITY_LABEL)
    pt_axes.set(xlabel=r"Jet $p_\mathrm{T}$ [GeV]", ylabel=r"Top $p_\mathrm{T}$ [GeV]")
    return figure


@apply_style
def plot_softest_quark_profiles(study: TruthStudy) -> Figure:
    """Plot the means of features against the smallest pT fraction of the three decay quarks."""
    _get_tops(study)
    half_widths = np.diff(PT_FRACTION_EDGES) / 2
    figure, panels = create_panels(study.phase_space, len(study.profiles))
    for axes, (name, means) in zip(panels, study.profiles.items(), strict=True):
        value, error = np.array([(mean.value, mean.error) for mean in means]).T
        axes.errorbar(PT_FRACTION_EDGES[:-1] + half_widths, value, error, half_widths, "o", lw=1)
        axes.set_xlim(PT_FRACTION_EDGES[0], PT_FRACTION_EDGES[-1])
        axes.set_xlabel(r"Smallest quark $p_\mathrm{T}$ fraction")
        axes.set_ylabel(f"Mean {format_axis_label(name, study.phase_space)}")
    return figure


@apply_style
def plot_feature_distributions(comparison: FeatureComparison) -> Figure:
    """Plot a histogram of each feature for each class. Take an item of a study's `comparisons`."""
    classes, phase_space = comparison.classes, comparison.phase_space
    figure, panels = create_panels(phase_space, len(comparison.names), height=3.8, share_y=True)
    if comparison.mass_window:
        set_heading(figure, f"{format_phase_space(phase_space)}, {format_cuts(comparison)}")
    bin_count = int(np.clip(np.sqrt(min(map(len, classes.values()))), 10, 40))
    for axes, name in zip(panels, comparison.names, strict=True):
        values = {key: jets.get_column(name) for key, jets in classes.items()}
        x_range = find_axis_range(np.concatenate(list(values.values())), name, HISTOGRAM_TAIL)
        for index, (key, jets) in enumerate(classes.items()):
            if len(jets):
                style = {"color": f"C{index}", "ls": "-" if key.label == DEFAULT_SIGNAL else "--"}
                edges, label = x_range.make_edges(bin_count), _format_jet_class(key)
                draw_histogram(axes, values[key], jets.weight, edges, label, **style)
        x_range.apply_to(axes, "x")
        axes.set_xlabel(format_axis_label(name, phase_space))
    panels[0].set_ylim(bottom=0)
    columns = min(len(classes), 2 * len(panels))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=columns)
    return figure


@apply_style
def plot_pruning_effect(study: DistributionStudy) -> Figure:
    """Plot three features after pruning against their values before, for each class."""
    uncut = study.comparisons[0]
    last_top = [key for key in uncut.classes if key.label == DEFAULT_SIGNAL][-1]
    keys = [key for key in uncut.classes if key == last_top or key.label != DEFAULT_SIGNAL]
    pairs = [(name, *expand_feature_names(name, "pruned")) for name in uncut.names[:3]]
    bin_count = choose_density_bin_count(min(len(uncut.classes[key]) for key in keys))
    figure = create_figure(uncut.phase_space, max(6.4, 3.9 * len(keys)), 3.3 * len(pairs) + 0.4)
    grid = figure.subplots(len(pairs), len(keys), sharey="row", squeeze=False)
    for panels, pair in zip(grid, pairs, strict=True):
        values = [uncut.classes[key].get_column(name) for key, name in product(keys, pair)]
        shared_range, norm = (
            find_axis_range(np.concatenate(values), pair[0], HISTOGRAM_TAIL),
            LogNorm(),
        )
        for axes, key in zip(panels, keys, strict=True):
            jets = uncut.classes[key]
            points = jets.get_column(pair[0]), jets.get_column(pair[1])
            mesh = draw_density(axes, points, jets.weight, (shared_range,) * 2, bin_count, norm)
            axes.set_xlabel(format_axis_label(pair[0], uncut.phase_space))
        panels[0].set_ylabel(format_axis_label(pair[1], uncut.phase_space))
        add_color_bar(list(panels), mesh, _DENSITY_LABEL)
    for axes, key in zip(grid[0], keys, strict=True):
        axes.set_title(_format_jet_class(key), fontsize="medium")
    return figure


@apply_style
def plot_ellipses(study: EllipseStudy) -> Figure:
    """Plot the elliptical cuts over the top and the background jets, in the mass and D3c."""
    jets, norm = study.test, LogNorm()
    mass, d3c = map(jets.get_column, PLANE)
    ranges = find_axis_range(mass, "mass", 0.005), AxisRange(0.7, max(2, np.nanquantile(d3c, 0.9)))
    figure, panels = create_panels(study.phase_space, 2, height=4, share_y=True)
    for axes, class_index in zip(panels, (1, 0), strict=True):
        rows = jets.class_index == class_index
        points, bin_count = (mass[rows], d3c[rows]), choose_density_bin_count(len(jets))
        mesh = draw_density(axes, points, jets.weight[rows], ranges, bin_count, norm)
        for index, (efficiency, cut) in enumerate(study.cuts.items(), 1):
            label = f"{efficiency:.0%} of top jets"
            axes.plot(*cut.ellipse.compute_outline(), color=f"C{index}", label=label)
        axes.set_xlabel(format_axis_label(PLANE[0], study.phase_space))
        axes.set_title(format_class(jets.class_names[class_index]), fontsize="medium")
    panels[0].set_ylabel(format_symbol(PLANE[1]))
    panels[0].legend(loc="upper right")
    add_color_bar(panels, mesh, _DENSITY_LABEL)
    return figure
