"""Rules: terms that are 1 when some players are present and some others are absent.

Tree models, unanimity games and maxima are sums of few rules, which a stepwise search can find.
A rule is a row of int8 literals: +1 for a player that must be present, −1 for one that must be
absent, and 0 otherwise.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import beta, binom

from shapcore.games.sampling.surrogates.monomials import build_base_terms
from shapcore.games.sampling.surrogates.regression import smooth_by_size
from shapcore.games.sampling.surrogates.stepwise import StepwiseRegression

MAX_RULES = 400
MAX_ROUNDS = 20
# Each round tries about BEAM_WIDTH candidates of each kind, extended by up to MAX_DEPTH players.
BEAM_WIDTH = 100
MAX_DEPTH = 3
# The screening averages the SCREENED_TRIPLES strongest triples of the strongest players.
SCREENED_ROWS = 4096
SCREENED_PLAYERS = 32
SCREENED_TRIPLES = 16
MIN_EXPLAINED_FRACTION = 0.006
MIN_KURTOSIS = 12
MIN_TIED_FRACTION = 0.1
MIN_DISTINCT_VALUES = 8  # a vote has ties too, but few values and no sparse rules


@dataclass(frozen=True)
class Rules:
    """Each term is a rule and its negated literals, subtracted at order 1 and added at order 2."""

    literals: np.ndarray  # [rules, n]
    order: int
    penalty: float = 0.0

    def __len__(self) -> int:
        return len(self.literals)

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return _PackedCoalitions(x).evaluate_rules(self.literals, (-1) ** self.order)

    def compute_effects(self, coefficients: np.ndarray) -> np.ndarray:
        """Integrate the derivatives of uᵖ(1 − u)^q, for p present and q absent players."""
        present, absent = (self.literals > 0).astype(float), (self.literals < 0).astype(float)
        p, q = present.sum(axis=1, keepdims=True), absent.sum(axis=1, keepdims=True)

        def integrate(present_count: int, absent_count: int) -> np.ndarray:
            # The clipped cases are those of rules with too few literals, which contribute zero.
            a, b = np.maximum(p - present_count, 0), np.maximum(q - absent_count, 0)
            return beta(a + 1, b + 1)

        if self.order == 1:
            return 2 * (present * integrate(1, 0) - absent * integrate(0, 1)).T @ coefficients
        with_present = present * integrate(2, 0) - absent * integrate(1, 1)
        with_absent = absent * integrate(0, 2) - present * integrate(1, 1)
        pairs = np.triu_indices(self.literals.shape[1], 1)
        matrices = (
            present.T * column @ with_present + absent.T * column @ with_absent
            for column in coefficients.T
        )
        return np.column_stack([matrix[pairs] for matrix in matrices])


def has_sparse_interactions(
    x: np.ndarray, y: np.ndarray, residuals: np.ndarray, slopes: np.ndarray
) -> bool:
    """Return whether y[rows] shows a sign of rules, given the residuals of a fit without them.

    Long rules leave ties in y or concentrate the residuals in few rows, and short rules concentrate
    them in few triples of players. The test takes milliseconds, and `find_rules` far longer.
    """
    y, residuals = y[:SCREENED_ROWS], residuals[:SCREENED_ROWS]
    if MIN_DISTINCT_VALUES <= len(np.unique(y.round(12))) < (1 - MIN_TIED_FRACTION) * len(y):
        return True
    normalized = (residuals / (np.linalg.norm(residuals) + 1e-300)).astype(np.float32)
    if len(y) * np.sum(normalized**4) > MIN_KURTOSIS:
        return True
    strongest = x[_find_largest(np.abs(slopes), SCREENED_PLAYERS), : len(y)].astype(np.float32)
    i, j = np.triu_indices(len(strongest), 1)
    z_scores = (strongest[i] * strongest[j]) @ (strongest * normalized).T
    squares = z_scores[np.arange(len(strongest)) > j[:, None]] ** 2
    # Pure noise gives 8.5 ± 0.5. The excess over that, per row, is the explained variance.
    excess = squares[_find_largest(squares, SCREENED_TRIPLES)].mean() - 8.5
    return bool(excess > max(3, MIN_EXPLAINED_FRACTION * len(y)))


def find_rules(x: np.ndarray, y: np.ndarray, order: int, rng: np.random.Generator) -> Rules:
    """Return rules that explain y[rows] together with the base terms."""
    n, sign, sizes = len(x), (-1) ** order, (x > 0).sum(axis=0)
    coalitions = _PackedCoalitions(x)
    base_terms = build_base_terms(n, order, len(y) if order == 1 else min(len(y), 2500))
    fixed = np.vstack([terms.evaluate(x.astype(float)) for terms in base_terms])
    max_rules = min(MAX_RULES, (len(y) - len(fixed)) // 4)

    literals = np.zeros((0, n), np.int8)
    fit = StepwiseRegression(fixed, np.zeros((0, len(y)), np.float32), y, np.ones(len(y)), 0)
    noise = smooth_by_size(fit.residuals**2, sizes, n // 2)[sizes]
    stalled_rounds = 0
    for _ in range(MAX_ROUNDS):
        if stalled_rounds == 2 or fit.residuals @ fit.residuals <= 1e-12 * (y @ y):
            break
        # Long rules add variance at few sizes. Lowering those weights reveals the short rules.
        weights = 1 / noise / np.mean(1 / noise)
        proposals = _generate_candidates(literals, coalitions, fit.residuals, weights, sign, rng)
        candidates = _deduplicate_rules(literals, proposals)
        terms = coalitions.evaluate_rules(candidates, sign)
        fit = StepwiseRegression(fixed, terms, y, weights, len(literals))
        fit.select_terms(_compute_thresholds(candidates), max_rules)
        literals = candidates[fit.selected]
        previous_noise, noise = noise, smooth_by_size(fit.residuals**2, sizes, n // 2)[sizes]
        if np.log(noise / previous_noise).mean() > -0.02:
            stalled_rounds += 1
    return Rules(literals, order)


def _compute_thresholds(literals: np.ndarray) -> np.ndarray:
    """Return significance thresholds, which grow with the number of rules of the same form."""
    lengths = np.abs(literals).sum(axis=1)
    return 10 + lengths / 2 + 3 * np.log(binom(lengths, (literals > 0).sum(axis=1)))


class _PackedCoalitions:
    """Holds x[rows, n] as float32 and as bits, so that a rule is tested on 64 rows at a time."""

    def __init__(self, x: np.ndarray) -> None:
        self.x = x.T.astype(np.float32, order="C")
        padded = np.pad(x > 0, [(0, 0), (0, -x.shape[1] % 64)])
        present = np.ascontiguousarray(np.packbits(padded, axis=1)).view(np.uint64)
        self._bits = np.array([[present, ~present], [~present, present]])

    def evaluate_rules(self, literals: np.ndarray, sign: int) -> np.ndarray:
        """Return [rules, rows]: 1 where a rule holds, and `sign` where its negated literals do."""
        rules, players = np.nonzero(literals)
        conditions = self._bits[(literals[rules, players] < 0).astype(int), :, players]
        starts = np.searchsorted(rules, np.arange(len(literals)))
        packed = np.bitwise_and.reduceat(conditions, starts).view(np.uint8)
        direct, negated = np.unpackbits(packed, 2, len(self.x)).view(np.int8).swapaxes(0, 1)
        return (direct + negated if sign > 0 else direct - negated).astype(np.float32)


def _deduplicate_rules(*arrays: np.ndarray) -> np.ndarray:
    """Concatenate rules in order, without empty rules, duplicates or negated duplicates."""
    literals = np.vstack(arrays)
    literals = literals[literals.any(axis=1)]
    literals *= np.take_along_axis(literals, (literals != 0).argmax(axis=1)[:, None], axis=1)
    first_indices = np.unique(literals.view(f"V{literals.shape[1]}"), return_index=True)[1]
    return literals[np.sort(first_indices)]


def _generate_candidates(
    literals: np.ndarray,
    coalitions: _PackedCoalitions,
    residuals: np.ndarray,
    weights: np.ndarray,
    sign: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return new rules, and variants of `literals` with a player added, removed or replaced."""
    gradient, weights = (weights * residuals).astype(np.float32), weights.astype(np.float32)
    x = coalitions.x
    weighted_x, gradient_x = weights[:, None] * x, gradient[:, None] * x
    singletons = np.eye(x.shape[1], dtype=np.int8)

    def extend_rules(parents: np.ndarray, count: int) -> np.ndarray:
        """Make the `count` best splits of `parents` on one more player, as a tree would."""
        odd = coalitions.evaluate_rules(parents, -1)
        even = np.abs(odd)
        same_parity, opposite_parity = (odd, even) if sign < 0 else (even, odd)
        support = (even @ weights)[:, None] + 1e-9
        mean = odd @ weighted_x / support
        contrast = opposite_parity @ gradient_x - (same_parity @ gradient)[:, None] * mean
        gains = contrast**2 / (support * np.abs(1 - mean**2) + 1) * (parents == 0)
        indices, players = np.divmod(_find_largest(gains.ravel(), count), len(singletons))
        added = singletons[players] * (parents[indices] == 0)
        return _deduplicate_rules(parents[indices] + added, parents[indices] - added)

    rules, players = rng.permutation(np.argwhere(literals))[: 4 * BEAM_WIDTH].T
    shortened = _deduplicate_rules(literals[rules] * (1 - singletons[players]))
    roots = singletons
    if sign < 0:  # the odd part of a pair is linear, so only players with a slope can start a rule
        roots = singletons[np.sort(_find_largest(np.abs(gradient @ x), 4 * BEAM_WIDTH))]
    parents = _deduplicate_rules(literals, shortened, extend_rules(roots, BEAM_WIDTH // 2))
    generations = [extend_rules(parents, BEAM_WIDTH)]
    for _ in range(MAX_DEPTH - 1):
        generations.append(extend_rules(generations[-1], BEAM_WIDTH // 2))
    terms = coalitions.evaluate_rules(shortened, sign)
    gains = (terms @ gradient) ** 2 / (np.abs(terms) @ weights + 1)
    return np.vstack([*generations, shortened[_find_largest(gains, BEAM_WIDTH)]])


def _find_largest(scores: np.ndarray, count: int) -> np.ndarray:
    return np.argpartition(-scores, min(count, len(scores)) - 1)[:count]
