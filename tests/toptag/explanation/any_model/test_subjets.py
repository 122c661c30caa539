import json
from itertools import permutations

import awkward as ak
import fastjet
import numpy as np
import pytest
import vector

import toptag
from shapcore import InputError


def make_jet(*particles):
    return ak.Array([[dict(zip(("pt", "eta", "phi"), p, strict=True)) for p in particles]])


def enumerate_orders(score_jet, jet, subjet_index):
    """Return the mean marginal contribution of each subjet over all orders."""
    pt, eta, phi = (ak.to_numpy(jet[name]) for name in ("pt", "eta", "phi"))

    def evaluate(coalition):
        kept = np.isin(subjet_index, coalition)
        scale = pt.sum() / pt[kept].sum() if coalition else 0
        return score_jet(pt[kept] * scale, eta[kept], phi[kept]) if coalition else 0

    orders = list(permutations(range(subjet_index.max() + 1)))
    values = np.zeros(len(orders[0]))
    for order in orders:
        values[list(order)] += np.diff([evaluate(order[:k]) for k in range(len(order) + 1)])
    return values / len(orders)


def test_subjets_equal_fastjet_exclusive_kt(jets):
    jets = jets[ak.num(jets) >= 5]
    result = toptag.attribute_subjets(lambda parts: ak.num(parts), jets, 5)
    for jet, subjet_index in zip(jets, result.subjet_index, strict=True):
        particles = [fastjet.PtYPhiM(p.pt, p.eta, p.phi, 0.0) for p in jet]
        for index, particle in enumerate(particles):
            particle.set_user_index(index)
        sequence = fastjet.ClusterSequence(
            particles, fastjet.JetDefinition(fastjet.kt_algorithm, 100)
        )
        for rank, subjet in enumerate(fastjet.sorted_by_pt(sequence.exclusive_jets(5))):
            members = sorted(particle.user_index() for particle in subjet.constituents())
            assert members == np.flatnonzero(ak.to_numpy(subjet_index) == rank).tolist()


def test_model_of_hardest_subjet_gives_it_the_whole_score():
    jet = make_jet((100, 0.5, 0), (300, 0, 0), (150, 0, 0.6))
    result = toptag.attribute_subjets(
        lambda parts: 0.9 * ak.any(parts.eta + parts.phi == 0, axis=1), jet, 5
    )
    assert result.subjet_index.tolist() == [[2, 0, 1]]
    np.testing.assert_allclose(result.values, [[0.9, 0, 0, 0, 0]], atol=1e-15)
    np.testing.assert_allclose(result.interactions[0], np.diag([0.9, 0, 0, 0, 0]), atol=1e-15)


def test_model_of_mass_gives_hand_computed_values():
    """A pair, scaled to 600 GeV, has m² = 2 pT₁ pT₂ (1 − cos Δφ). A single particle has m = 0."""
    jet = make_jet((300, 0, 0), (200, 0, np.pi / 2), (100, 0, np.pi))
    m01, m02, m12 = np.sqrt([2 * 360 * 240, 4 * 450 * 150, 2 * 400 * 200])
    total = np.sqrt(600**2 - 200**2 - 200**2)
    expected = [
        (m01 + m02) / 6 + (total - m12) / 3,
        (m01 + m12) / 6 + (total - m02) / 3,
        (m02 + m12) / 6 + (total - m01) / 3,
    ]
    result = toptag.attribute_subjets(lambda j: toptag.compute_features(j, "mass")["mass"], jet, 3)
    np.testing.assert_allclose(result.values[0], expected)


@pytest.mark.parametrize("is_masked", [True, False])
def test_network_values_equal_enumeration(make_network, jets, tmp_path, is_masked):
    """Without a mask the score depends on the padding, which must then not be trimmed."""
    network, jets = make_network(tmp_path, is_masked=is_masked), jets[:6]
    result = toptag.attribute_subjets(network.path, jets, 3)
    for jet, subjet_index, values in zip(jets, result.subjet_index, result.values, strict=True):
        expected = enumerate_orders(network.score_jet, jet, ak.to_numpy(subjet_index))
        np.testing.assert_allclose(values, expected, atol=1e-5)
    np.testing.assert_allclose(result.interactions.sum(axis=2), result.values, atol=1e-12)
    np.testing.assert_allclose(result.values.sum(axis=1), result.scores, atol=1e-12)


def test_tagger_values_equal_enumeration_of_predict(jet_tagger, jets):
    def score_jet(pt, eta, phi):
        jet = make_jet(*zip(pt, eta, phi, strict=True))
        return jet_tagger.predict(jet, jobs=1, extrapolate=True)[0]

    result = toptag.attribute_subjets(jet_tagger.directory, jets[:2], 3)
    for jet, subjet_index, values in zip(jets, result.subjet_index, result.values, strict=False):
        expected = enumerate_orders(score_jet, jet, ak.to_numpy(subjet_index))
        np.testing.assert_allclose(values, expected, atol=1e-6)


def test_tagger_rejects_jets_outside_its_domain(jet_tagger, jets):
    harder = ak.with_field(jets[:2], jets.pt[:2] * 2, "pt")
    with pytest.raises(InputError, match="was trained on 500 to 600 GeV"):
        toptag.attribute_subjets(jet_tagger, harder)
    assert toptag.attribute_subjets(jet_tagger, harder, 2, extrapolate=True).scores.all()


def test_saturated_softmax_keeps_finite_scores(make_network, jets, tmp_path):
    network = make_network(tmp_path, scale=1e5)
    expected = [network.score_jet(*map(ak.to_numpy, ak.unzip(jet))) for jet in jets]
    actual = toptag.attribute_subjets(network.path, jets, 2).scores
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_empty_and_padded_jets_are_accepted(network):
    jet = make_jet((300, 0.1, 0), (250, 0.4, 0.3))
    padded = ak.concatenate(
        [make_jet((0, 0, 0)), make_jet((300, 0.1, 0), (0, 0, 0), (250, 0.4, 0.3))]
    )
    expected = toptag.attribute_subjets(network.path, jet).values[0]
    np.testing.assert_allclose(
        toptag.attribute_subjets(network.path, padded).values, [0 * expected, expected]
    )


def test_momentum_fields_are_rescaled_and_others_passed_on():
    jet = ak.Array([[{"px": 30.0, "py": 40.0, "pz": 0.0, "E": 60.0, "charge": -1}] * 2])
    result = toptag.attribute_subjets(lambda j: ak.sum(j.E * j.charge + j.px, axis=1), jet, 2)
    np.testing.assert_allclose(result.values, [[-30, -30]])


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (
            lambda j: np.where(ak.num(j) == 2, np.nan, 1),
            {},
            r"nan for jet 0, coalition .* \[0, 1\]",
        ),
        (lambda j: np.zeros((len(j), 2)), {}, "one score for each jet"),
        (lambda j: j.pt, {}, "one number for each jet"),
        (len, {"subjet_count": 13}, "at most 12"),
        (3, {}, "must be a tagger"),
        ("absent.onnx", {}, "absent.onnx: not found"),
        (__file__, {}, "not a complete ONNX model"),
    ],
)
def test_invalid_model_raises_input_error(model, options, message):
    with pytest.raises(InputError, match=message):
        toptag.attribute_subjets(model, make_jet((300, 0, 0), (200, 0, 1), (90, 1, 0)), **options)


@pytest.mark.parametrize(
    ("variable", "options", "message"),
    [
        ("part_d0", {}, "needs the variable part_d0, but the constituents have no d0val"),
        ("part_puppi", {}, "variable part_puppi cannot be computed"),
        ("part_deta", {"signal": "Tbq"}, "has no class 'Tbq'"),
        ("part_deta", {"signal": "W", "background": "label_Wqq"}, "are both label_Wqq"),
    ],
)
def test_unusable_network_raises_input_error(
    make_network, jets, tmp_path, variable, options, message
):
    with pytest.raises(InputError, match=message):
        toptag.attribute_subjets(make_network(tmp_path, [variable]).path, jets, **options)


def test_constituent_values_agree_with_exact_ones_within_errors(network, jets):
    jet = jets[ak.num(jets) >= 12][:1, :12]
    exact = toptag.attribute_subjets(network.path, jet, 12)
    expected = exact.values[0][ak.to_numpy(exact.subjet_index[0])]
    result = toptag.attribute_constituents(network.path, jet, budget=40)
    pulls = ak.to_numpy((result.values[0] - expected) / result.errors[0])
    assert 0.1 < np.sqrt(np.mean(pulls**2)) < 2
    assert result.scores == pytest.approx(exact.scores)
    for attribution in (exact, result):
        (markers,) = toptag.figures.plot_event_display(attribution).axes[0].collections
        assert len(markers.get_offsets()) == 12


def test_particlenet_matches_weaver_and_reference_values(reference_data):
    directory = reference_data / "models/particlenet"
    reference = json.loads((directory / "reference.json").read_text())
    jets = ak.from_parquet(reference_data / "jets/jets_500_600.parquet")[:200]
    softmax = np.array(reference["weaver_softmax"])
    scores = toptag.attribute_subjets(directory / "model.onnx", jets, 1).scores
    np.testing.assert_allclose(scores, softmax[:, 8] / softmax[:, [0, 8]].sum(axis=1), atol=1e-5)
    result = toptag.attribute_subjets(directory / "model.onnx", jets[reference["rows"][:10]])
    np.testing.assert_allclose(result.values, reference["values"][:10], atol=1e-5)


@pytest.mark.parametrize("last_coordinate", [{"E": [[130.0] * 2]}, {"mass": [[120.0] * 2]}])
def test_vector_input_keeps_masses(make_network, tmp_path, last_coordinate):
    jet = vector.zip({"px": [[30.0] * 2], "py": [[40.0] * 2], "pz": [[0.0] * 2], **last_coordinate})
    network = make_network(tmp_path, ["part_e_log"], scale=1)
    result = toptag.attribute_subjets(lambda j: ak.sum(j.px, axis=1), jet, 2)
    np.testing.assert_allclose(result.values, [[30, 30]])
    scaled = vector.zip({name: jet[name] / 100 for name in jet.fields})
    score = toptag.attribute_subjets(network.path, scaled, 1).scores[0]
    assert score == pytest.approx(network.score_variables(np.log([[1.3], [1.3]])), abs=1e-6)
