import awkward as ak
import numpy as np
import pytest


@pytest.fixture(scope="session")
def make_jets():
    """Return a factory of seeded three-prong jets. Every fifth jet crosses φ = ±π."""

    def generate_jets(sizes, seed=0):
        rng, jets = np.random.default_rng(seed), []
        for index, size in enumerate(sizes):
            axis = [rng.uniform(-2, 2), np.pi if index % 5 == 0 else rng.uniform(-3, 3)]
            prongs = axis + rng.normal(0, 0.3, (3, 2))
            eta, phi = (prongs[rng.integers(3, size=size)] + rng.normal(0, 0.15, (size, 2))).T
            pt = rng.lognormal(1.5, 1.2, size)
            pt[-1], eta[-1] = 0.5, eta[-1] + 1.2  # a soft, wide-angle constituent
            phi = (phi + np.pi) % (2 * np.pi) - np.pi
            jets.append({"pt": pt, "eta": eta, "phi": phi})
        columns = {key: np.concatenate([jet[key] for jet in jets]) for key in jets[0]}
        return ak.unflatten(ak.zip(columns), list(sizes))

    return generate_jets


@pytest.fixture(scope="session")
def jets(make_jets):
    return make_jets([9, 12, 15, 16, 17, 23, 24, 25, 33, 41])
