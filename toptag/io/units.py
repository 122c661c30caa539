"""Rejection of constituents whose values show that they are not in GeV and radians."""

import numpy as np

from shapcore.errors import InputError
from toptag.io.records import MAX_PT, Constituents

_MAX_PHI = 4 * np.pi  # allows φ in [0, 2π), unwrapped about the jet axis
_MAX_JET_PT_GEV = 50_000  # the beam energy of a 100 TeV collider


def require_radians(jets: Constituents, name: str) -> None:
    """Raise `InputError` if φ is in degrees."""
    phi = np.abs(jets.phi[(jets.pt > 0) & np.isfinite(jets.phi)])
    if (max_phi := phi.max(initial=0)) > _MAX_PHI:
        raise InputError(
            f"{name}: |phi| reaches {max_phi:.4g}, so it is in degrees; convert it to radians"
        )


def require_gev(jets: Constituents, name: str) -> None:
    """Raise `InputError` if the momenta are in MeV."""
    pt_sums = jets.sum_by_list(np.where(jets.pt < MAX_PT, jets.pt, 0))
    if (max_pt := pt_sums.max(initial=0)) > _MAX_JET_PT_GEV:
        raise InputError(
            f"{name}: jet pT reaches {max_pt:,.0f}, so the momenta are in MeV; "
            "convert them to GeV, or for a file set columns.unit=MeV"
        )
