import numpy as np
import pytest
from matplotlib.colors import to_hex

from pdfshap.reporting import figures

PLAYERS = ["sbar", "ubar", "dbar", "g", "d", "u", "s", "c+"]


def test_matrix_prints_rounded_zero_without_sign():
    figure = figures.draw_matrices(["g", "u"], {"": np.array([[-0.01, -0.5], [0.01, 12]])}, "φ")
    assert [text.get_text() for text in figure.axes[0].texts] == ["0.0", "−0.5", "0.0", "12"]


def test_dense_heat_map_ends_at_evaluated_x():
    x = np.geomspace(1e-4, 0.9, 50)
    axes = figures.draw_heat_map(x, PLAYERS, np.ones((50, 8)), "φ").axes[0]
    edges = axes.collections[0].get_coordinates()[0, :, 0]
    assert (edges.min(), edges.max()) == pytest.approx((1e-4, 0.9))


def test_sparse_x_are_labeled_columns_and_unjoined_markers():
    x, values = np.array([1e-4, 0.02, 0.3]), np.ones((3, 8))
    axes = figures.draw_heat_map(x, PLAYERS, values, "φ").axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["0.0001", "0.02", "0.3"]
    curve = figures.Curve("mine", values, figures.get_line_style(0))
    line = figures.draw_profiles(x, PLAYERS, [curve], "φ").axes[0].lines[-1]
    assert (line.get_linestyle(), line.get_marker()) == ("None", "o")


def test_first_16_line_styles_have_distinct_colors():
    assert len({to_hex(figures.get_line_style(index)["color"]) for index in range(16)}) == 16
