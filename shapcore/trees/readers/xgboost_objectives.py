"""The links of XGBoost's objectives, and the conversion of `base_score` to the margin."""

import numpy as np

from shapcore.errors import InputError
from shapcore.trees import links
from shapcore.trees.links import Link

_LINKS = {
    **dict.fromkeys(("binary:logistic", "reg:logistic", "binary:logitraw"), links.LOG_ODDS),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), links.LOG),
    **dict.fromkeys(("survival:cox", "survival:aft"), links.LOG),
    **dict.fromkeys(("multi:softmax", "multi:softprob"), links.SOFTMAX),
    **dict.fromkeys(("binary:hinge", "rank:pairwise", "rank:ndcg", "rank:map"), links.SCORE),
    **dict.fromkeys(("reg:squarederror", "reg:linear"), links.LEAST_SQUARES),
    **dict.fromkeys(("reg:absoluteerror", "reg:pseudohubererror"), links.PREDICTION),
    **dict.fromkeys(("reg:quantileerror", "reg:expectileerror"), links.PREDICTION),
    "reg:squaredlogerror": links.PREDICTION,
    "reg:squaredlog1perror": Link("log1p"),
    "reg:normal": Link("mean and log variance"),
}
_MULTIPLE_OUTPUT_LINKS = {
    "reg:quantileerror": links.MARGIN,  # XGBoost sorts the quantiles after it has added the trees
    "reg:expectileerror": Link("expectile gaps"),
}
_EPSILON = 1e-6  # XGBoost's minimum distance from the boundary of a link's domain


def get_link(objective: str, output_count: int) -> Link:
    if objective not in _LINKS:
        raise InputError(f"the link of objective {objective!r} is unknown; retrain with another")
    if output_count > 1 and objective in _MULTIPLE_OUTPUT_LINKS:
        return _MULTIPLE_OUTPUT_LINKS[objective]
    return _LINKS[objective]


def compute_intercepts(objective: str, base_score: str) -> np.ndarray:
    """Apply the link to `base_score`. The arithmetic is in float32 where XGBoost's is."""
    score = np.array(str(base_score).strip("[]").split(","), np.float32)
    with np.errstate(all="ignore"):
        if objective in ("binary:logistic", "reg:logistic"):
            margin = -np.log(1 / np.clip(score, _EPSILON, 1 - _EPSILON) - 1, dtype=float)
        elif _LINKS[objective] == links.LOG:
            margin = np.log(score, dtype=float)
        elif objective == "reg:squaredlog1perror":
            margin = np.log1p(score, dtype=float)
        elif objective == "reg:expectileerror":  # each is the previous one plus a softplus
            gaps = np.maximum(np.diff(score) - _EPSILON, _EPSILON).astype(float)
            margin = np.append(score[0], gaps + np.log(-np.expm1(-gaps)))
        else:
            margin = score.astype(float)
    if not np.isfinite(margin).all():
        raise InputError(f"base_score {base_score} gives no finite margin; retrain with another")
    return margin
