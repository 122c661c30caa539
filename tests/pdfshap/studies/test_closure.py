import pytest

import pdfshap
from shapcore import InputError

CHANGED = "HERA_NC_318GEV_EP-SIGMARED"


@pytest.mark.parametrize("basis", ["flavor", "evolution"])
@pytest.mark.parametrize("noise", [False, True])
def test_closure_without_injection_has_no_tension(config, basis, noise):
    keys = {"closure": {"noise": noise}, "members": "replicas", "basis": basis}
    study = pdfshap.run(config | keys)
    assert study.tensions.empty
    assert any(finding.startswith("No tension") for finding in study.findings)


@pytest.mark.parametrize(("size", "direction"), [(5, "up"), (-5, "down")])
def test_closure_with_injection_reports_it_once(config, size, direction):
    tension = {"dataset": CHANGED, "player": "u", "x": 0.02, "size": size}
    study = pdfshap.run(config | {"closure": {"tension": tension}, "members": "replicas"})
    (found,) = study.tensions.itertuples()
    assert (found.data, found.direction, found.x) == (CHANGED, direction, 0.02)
    # Neutral currents hardly distinguish the flavors of equal charge.
    moves = {f"{found.player} {found.direction}", *found.other_moves.split(", ")}
    assert found.player in ("u", "ubar", "c+")
    assert {f"u {direction}", f"ubar {direction}"} <= moves
    assert any(f"pulled {direction} by {CHANGED}" in finding for finding in study.findings)
    assert f"u was moved {direction}" in study.findings[0]
    assert "is found there" in study.findings[0]
    assert study.findings[0].endswith("other data: 0.")
    pull = study.odd.query("data == @CHANGED and player == 'u' and x == 0.02").value
    assert (size * pull < 0).all()


def test_closure_noise_follows_covariance_and_seed(config):
    def compute_total(**keys):
        return pdfshap.chi2(config | {"sum_rules": "none"} | keys).iloc[-1]

    assert compute_total(closure=True).chi2 < 1e-15
    first, again, other = (compute_total(closure={"noise": True}, seed=seed) for seed in (1, 1, 2))
    assert first.chi2 == again.chi2 != other.chi2
    assert first.chi2 == pytest.approx(first.points, abs=4 * (2 * first.points) ** 0.5)


def test_closure_with_unknown_dataset_raises(config):
    tension = {"dataset": CHANGED[:-1], "player": "u", "x": 0.02}
    with pytest.raises(InputError, match=f"did you mean '{CHANGED}'"):
        pdfshap.run(config | {"closure": {"tension": tension}})


def test_negative_phi_on_perfect_data_names_compensated_player(config):
    study = pdfshap.run(config | {"closure": True, "basis": "evolution", "x": [0.003, 0.03, 0.3]})
    assert study.negative.phi.min() < -9
    assert study.tensions.empty
    assert any("it offsets" in finding for finding in study.findings)
