import shutil

import numpy as np
import pytest

from toptag.generation import pdf_grids


@pytest.mark.skipif(not shutil.which("DelphesPythia8"), reason="Pythia's tables are absent")
@pytest.mark.parametrize("name", ["cteq6l1", "nnpdf23"])
def test_read_grid_satisfies_proton_sum_rules(name):
    """Two u and one d valence quark, and momentum fractions that add up to one."""
    lines = pdf_grids.read_grid(name).splitlines()
    x, q, flavors = (np.array(line.split(), float) for line in lines[3:6])
    xf = np.loadtxt(lines[6 : 6 + len(x) * len(q)]).reshape(len(x), len(q), -1)
    by_flavor = dict(zip(flavors, xf[:, np.searchsorted(q, 100)].T, strict=True))
    valence = [np.trapezoid(by_flavor[i] - by_flavor[-i], np.log(x)) for i in range(1, 6)]
    np.testing.assert_allclose(valence, [1, 2, 0, 0, 0], atol=0.03)
    assert np.trapezoid(sum(by_flavor.values()), x) == pytest.approx(1, abs=0.02)
