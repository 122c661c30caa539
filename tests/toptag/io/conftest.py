import itertools

import awkward as ak
import numpy as np
import pytest
import uproot

import toptag


@pytest.fixture
def extract(tmp_path):
    """Extract the mass, and return the table. Keywords set the `jets` block."""
    directories = (tmp_path / f"_out{number}" for number in itertools.count())

    def run(inputs, **jets):
        config = {"jets": jets, "features": {"names": ["mass"]}}
        return toptag.read_features(
            toptag.extract_features(inputs, next(directories), config=config).path
        )

    return run


@pytest.fixture(scope="session")
def write_tree():
    """Write branches, given as lists or arrays by entry, in baskets of 2 entries."""

    def write(path, branches, tree="Delphes"):
        arrays = {name: ak.Array(values) for name, values in branches.items()}
        with path.open("w+b") as stream, uproot.recreate(stream) as file:
            written = file.mktree(tree, {name: a.type.content for name, a in arrays.items()})
            for start in range(0, len(next(iter(arrays.values()))), 2):
                written.extend({name: a[start : start + 2] for name, a in arrays.items()})
        return path

    return write


@pytest.fixture
def towers():
    """A jet across φ = π; none; too forward; too soft; a muon; a jet beside a forward one."""
    events = [
        [(300, 0.0, 3.0, 1), (250, 0.0, -3.0, 1), (40, 0.0, 0.0, 1)],
        [],
        [(550, 3.0, 0.0, 1)],
        [(499, 0.0, 0.0, 1)],
        [(540, 0.0, 0.0, 0), (10, 0.1, 0.0, 1)],
        [(900, 4.0, 0.0, 1), (400, 1.0, 2.0, 1), (100, 1.2, 2.0, 0)],
    ]
    leaves = ("ET", "Eta", "Phi", "Eem")
    branches = {
        f"Tower.{leaf}": ak.values_astype([[t[k] for t in event] for event in events], np.float32)
        for k, leaf in enumerate(leaves)
    }
    weights = [[0.5], [1], [1], [1], [2], [-3]]
    return branches | {"Tower.Ehad": branches["Tower.Eem"] * 0, "Event.Weight": weights}


@pytest.fixture
def delphes(tmp_path, write_tree, towers):
    return write_tree(tmp_path / "events.root", towers)
