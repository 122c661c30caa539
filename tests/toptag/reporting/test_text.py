import pytest

from shapcore.runtime.reporting.style import escape_mathtext
from toptag.explanation.phase_space import PhaseSpace
from toptag.features.sets import SETS
from toptag.reporting.text import MathText, format_axis_label, format_phase_space, format_symbol
from toptag.settings import JetSettings

OTHER_FEATURES = [
    "sqrt_d12",
    "z_g",
    "R_g",
    "Q_W",
    "pTD",
    "angularity_k1_b0.5",
    "2e3_b1",
    "jet_eta",
    "jet_phi",
    "tau32_kt_b1",
    "softdrop_mass",
]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("tau32_b1", "τ<sub>32</sub><sup>(1)</sup>"),
        ("D3c", "D<sub>3c</sub>"),
        ("pruned_mass", "m (pruned)"),
        ("jet_pt", "p<sub>T</sub>"),
    ],
)
def test_math_text_of_a_feature_is_its_symbol_in_html(name, expected):
    assert MathText(format_symbol(name)).__html__() == expected


def test_math_text_of_every_builtin_feature_has_no_tex_left():
    for name in (*SETS["extended"], *OTHER_FEATURES):
        assert not set(MathText(format_symbol(name)).__html__()) & set("\\${}^_"), name


def test_math_text_with_user_markup_shows_it_literally():
    text = MathText(f"{escape_mathtext('<b>$a_1$')} and $m_W$")
    assert text.__html__() == "&lt;b&gt;$a_1$ and m<sub>W</sub>"


def test_phase_space_of_clustered_jets_has_definition_and_pt_range():
    jets = JetSettings(algorithm="antikt", radius=0.8)
    text = MathText(format_phase_space(PhaseSpace(jets, (300, 1200.4), 0.8))).__html__()
    assert "R = 0.8" in text
    assert "300 ≤ p<sub>T</sub> ≤ 1200 GeV" in text


def test_axis_label_of_a_flat_table_claims_no_unit():
    assert format_axis_label("mass", PhaseSpace(JetSettings(), None)) == "$m$ [GeV]"
    assert format_axis_label("mass", PhaseSpace(None, None)) == "$m$"
