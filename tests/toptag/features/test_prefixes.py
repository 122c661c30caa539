import numpy as np

from toptag import compute_features
from toptag.features.calculator import FeatureCalculator
from toptag.features.labels import format_feature_label, get_feature_group
from toptag.features.prefixes import PREFIXES, Prefix
from toptag.io.records import Constituents, ParticleFlow
from toptag.settings import FeatureSettings


def test_tracker_prefixes_select_candidates():
    # pT, d0 and its error: neutral, prompt, displaced twice, too soft, and too far from the beam.
    rows = [(9, 0, 0), (8, 0.1, 0.1), (7, -0.4, 0.1), (6, 0.5, 0.1), (0.5, 0.5, 0.1), (5, 2, 0.1)]
    pt, d0, d0_error = np.array(rows).T
    candidates = Constituents.from_columns(pt, 0 * pt, 0 * pt, np.array([6]))
    flow = ParticleFlow(candidates, d0_error > 0, d0, d0_error)
    names = "pf_n,track_n,displaced_jet_pt,displaced_sig1,displaced_sig2,displaced_sig3"
    columns = FeatureCalculator(names, FeatureSettings())(candidates, str, flow)
    np.testing.assert_allclose(np.concatenate([*columns.values()]), [6, 5, 13, 5, 4, np.nan])


def test_registered_prefix_applies_to_features_and_labels(jets, monkeypatch):
    prefix = Prefix("hardest 3", lambda view, settings: view.jets.keep_hardest(3))
    monkeypatch.setitem(PREFIXES, "core", prefix)
    assert set(compute_features(jets, "core_n").core_n) == {3}
    assert format_feature_label("core_mass") == "$m$ (hardest 3) [GeV]"
    assert get_feature_group("core_mass") == "jet mass"
