"""The section that compares a study with the paper."""

from collections import Counter
from collections.abc import Sequence

from shapcore.runtime.reporting.report import Report
from toptag.reporting.tables import Row, add_table
from toptag.reporting.text import format_matching
from toptag.statistics import SIGMAS, Estimate
from toptag.studies.claims import Claim
from toptag.studies.verdicts import Verdict

# `matchings` are the claim's subjects, formatted as matchings.
_TEMPLATES = {
    "matching": "{matchings[0]} has a higher AUC than {matchings[1]}",
    "grooming": "{0} has a higher AUC than {1}",
    "best set": "{0} is the best unpruned set (compared with {1})",
    "worst set": "{0} is the worst unpruned set (compared with {1})",
    "accuracy": "Accuracy of reduced, {matchings[0]}",
    "auc": "AUC of reduced, {matchings[0]}",
    "combined gain": "Accuracy that combined adds, {matchings[0]}",
    "leading features": "The three leading features, {matchings[0]}",
    "combined count": "Features in combined, {matchings[0]}",
    "common count": "Features common to all matchings",
    "ellipse": "Rejection of the ellipse at {0:.0%}",
}


def _format_value(value: float | Estimate | tuple[str, ...]) -> str:
    if isinstance(value, tuple):
        return ", ".join(value)
    return f"{value.value:g}" if isinstance(value, Estimate) and value.error == 0 else str(value)


def _to_row(claim: Claim) -> Row:
    matchings, measured = list(map(format_matching, claim.subjects)), _format_value(claim.measured)
    return {
        "claim": _TEMPLATES[claim.topic].format(*claim.subjects, matchings=matchings),
        "paper": "yes" if claim.paper is None else _format_value(claim.paper),
        "here": f"ΔAUC = {measured}" if claim.paper is None else measured,
        "verdict": claim.verdict.value,
    }


def describe_verdicts(claims: Sequence[Claim]) -> str:
    """Return the sentence that counts every verdict."""
    counts = Counter(claim.verdict for claim in claims)
    return (
        f"Of the {len(claims)} claims of the paper that are tested here, {counts[Verdict.HOLDS]} "
        f"hold, {counts[Verdict.FAILS]} do not, and {counts[Verdict.UNDECIDED]} are undecided."
    )


def add_claims_section(report: Report, claims: Sequence[Claim]) -> None:
    report.findings.insert(0, describe_verdicts(claims))
    report.add_section(
        "Comparison with the paper",
        f"All claims concern top jets against gluon jets. Verdicts are at {SIGMAS} sigma of an "
        "error that includes retraining. Differences of AUCs are paired, and averaged over the "
        "rest of the grid. The claim on the leading features is decided only if all retrained "
        "models agree. The paper's feature lists, axes and D3 weights are reconstructed from its "
        "text.",
    )
    add_table(report, "claims", list(map(_to_row, claims)), "From arXiv:2212.11606.", len(claims))
