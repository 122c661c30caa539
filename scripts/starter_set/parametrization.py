"""A simple form of the PDFs at the starting scale that obeys the sum rules exactly."""

import numpy as np

# The gluon, the valence quarks and the sea are item x^a (1−x)^b exp(c + d√x + ex + fx²). The other
# flavors are the sea times a smooth factor. Each parameter has a Gaussian prior (mean, width),
# which sets the band wherever DIS data do not.
_PRIORS = {
    "gluon": [(-0.1, 0.3), (4, 2), (0, 4), (0, 4), (0, 4)],
    "u valence": [(0.7, 0.06), (3, 1), (0, 3), (0, 3), (0, 3)],
    "d valence": [(0.7, 0.06), (4, 1), (0, 3), (0, 3), (0, 3)],
    "sea": [(-0.15, 0.2), (7, 0.5), (0, 3), (0, 2), (0, 1), (-2, 2)],
    "dbar over ubar": [(0, 0.03), (0.3, 0.5), (0, 0.6)],
    "strange": [(-0.2, 0.2), (-0.7, 0.5), (0, 0.6)],
    "charm": [(-2.7, 0.5), (0, 0.6), (0, 0.6)],
    "strange asymmetry": [(0, 1)],
}
PRIOR_MEAN, PRIOR_WIDTH = np.concatenate(list(_PRIORS.values())).T
_STARTS = np.cumsum([len(priors) for priors in _PRIORS.values()])[:-1]

# Gauss-Legendre quadrature in t = x^(1/8), which smooths the powers of x at the origin.
_T, _T_WEIGHTS = np.polynomial.legendre.leggauss(64)
_X = ((_T + 1) / 2) ** 8
_DX = _T_WEIGHTS * 4 * ((_T + 1) / 2) ** 7


def _compute_shape(parameters: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return x^a (1−x)^b exp(d√x + ex + fx² + c); c may be left out."""
    log_one_minus_x = np.log(np.maximum(1 - x, 1e-300))
    terms = np.array([np.log(x), log_one_minus_x, np.sqrt(x), x, x**2, np.ones_like(x)])
    return np.exp(parameters @ terms[: parameters.shape[-1]])


def _compute_factor(parameters: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.exp(parameters @ [np.ones_like(x), np.sqrt(x), x])


def compute_flavors(parameters: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return x·f[..., flavor, x] for parameters[..., parameter]."""
    g, uv, dv, sea, ratio, strange, charm, asymmetry = np.split(parameters, _STARTS, axis=-1)
    x = np.concatenate([_X, x])

    def integrate(values: np.ndarray) -> np.ndarray:
        return values[..., : len(_X)] @ _DX[:, None]

    g, uv, dv, sea = (_compute_shape(shape, x) for shape in (g, uv, dv, sea))
    uv, dv = 2 * uv / integrate(uv / x), dv / integrate(dv / x)
    ubar, dbar = sea / _compute_factor(ratio / 2, x), sea * _compute_factor(ratio / 2, x)
    s, c = sea * _compute_factor(strange, x), sea * _compute_factor(charm, x)
    # s − s̄ changes sign once, so that the proton has no net strangeness.
    envelope, step = s * np.sqrt(x), 1 - (1 - x) ** 10
    excess = (
        asymmetry * envelope * (step - integrate(envelope * step / x) / integrate(envelope / x))
    )
    g = g * (1 - integrate(uv + dv + 2 * (ubar + dbar + s + c))) / integrate(g)
    xf = [c, s - excess, ubar, dbar, g, dbar + dv, ubar + uv, s + excess, c]
    return np.stack(xf, axis=-2)[..., len(_X) :]
