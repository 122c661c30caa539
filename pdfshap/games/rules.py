"""The options that define a game."""

import math
from dataclasses import dataclass
from typing import Literal

type SumRules = Literal["n3fit", "spectators", "none"]
type AmplitudeAt = Literal["x", "grid_node"]


@dataclass(frozen=True)
class GameRules:
    """How a bump perturbs a PDF. The fields are the settings of the same names."""

    clip: bool = True
    sum_rules: SumRules = "n3fit"
    amplitude_at: AmplitudeAt = "x"


@dataclass(frozen=True)
class PolePolicy:
    """Linearize ratios near a pole, drop data sets whose χ² exceeds `drop_above`, or do neither."""

    method: Literal["linearize", "drop", "exact"] = "linearize"
    drop_above: float = math.inf
