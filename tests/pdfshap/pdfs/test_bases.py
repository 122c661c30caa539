import numpy as np
import pytest

from pdfshap.pdfs.bases import BASES, EVOLUTION, FLAVORS, TO_EVOLUTION


def test_to_evolution_matches_definitions():
    f = dict(zip(FLAVORS, np.random.default_rng(0).normal(size=9), strict=True))
    expected = {"g": f["g"]}
    for sign, names in ((1, ("Sigma", "T3", "T8", "T15")), (-1, ("V", "V3", "V8", "V15"))):
        u, d, s, c = (f[quark] + sign * f[f"{quark}bar"] for quark in "udsc")
        combinations = u + d + s + c, u - d, u + d - 2 * s, u + d + s - 3 * c
        expected |= dict(zip(names, combinations, strict=True))
    np.testing.assert_allclose(TO_EVOLUTION @ [*f.values()], [expected[n] for n in EVOLUTION])


@pytest.mark.parametrize("basis", BASES.values(), ids=BASES)
def test_basis_assigns_functions_to_players(basis):
    partners = {"c": "c+", "cbar": "c+", "V15": "V"}
    movers = [basis.players[player] for player in basis.player_of]
    assert movers == [partners.get(name, name) for name in basis.functions]
    np.testing.assert_array_equal(basis.to_evolution @ basis.from_flavor, TO_EVOLUTION)
