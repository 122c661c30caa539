"""The settings that all commands share, which are those of `pdfshap run`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, field_validator, model_validator

from pdfshap.config.blocks import (
    DEFAULT_WIDTH,
    MAX_X_COUNT,
    NON_EMPTY,
    Closure,
    Combine,
    Kfold,
    Names,
    XRange,
)
from pdfshap.data.run_cards import merge_run_cards
from pdfshap.data.settings import InputSettings
from pdfshap.games.rules import AmplitudeAt, GameRules, PolePolicy, SumRules
from pdfshap.pdfs.bases import BASES
from pdfshap.pdfs.pooling import POOL_NAME
from pdfshap.pdfs.sets import PdfName
from shapcore.errors import suggest_name
from shapcore.runtime.config.fields import (
    Choice,
    ListOf,
    MappingOf,
    NonNegativeInteger,
    Nullable,
    NumberList,
    OptionalBlock,
)
from shapcore.runtime.config.normalization import normalize_key

_IDENTIFYING_KEYS = ("pdf", "theory", "dataset_inputs", "measurements")
_DEFAULT_DROP_ABOVE = 1e5
Positives = Annotated[NumberList[PositiveFloat], NON_EMPTY]
XValues = Annotated[Positives, Field(max_length=MAX_X_COUNT)] | XRange


class StudySettings(InputSettings):
    """The PDF sets, the data and the rules of the game."""

    pdf: Annotated[ListOf[PdfName], NON_EMPTY]
    """The name or directory of a set, or a list of them."""
    basis: Choice[Literal["flavor", "evolution"]] = "flavor"
    """The basis whose functions are the players."""
    x: XValues = XRange()
    """The centers of the bumps, inside the set's grid: a list, or a log-spaced range."""
    width: Positives = (DEFAULT_WIDTH,)
    """The width of the bump in decades of x: one number, or one for each x."""
    scale: Positives | dict[str, PositiveFloat] = (1.0,)
    """The factor of the bump: one number, one for each set, or by name as in `{CT18NNLO: 0.5}`."""
    members: (
        Choice[Literal["central", "replicas"]] | Annotated[ListOf[NonNegativeInteger], NON_EMPTY]
    ) = "central"
    """Member 0, all members that define the set's uncertainty, or a list of member numbers."""
    clip: bool = True
    """Stop at zero where a bump would make a non-negative function of the basis negative."""
    sum_rules: Choice[SumRules] = "n3fit"
    """How the sum rules are restored after the bump."""
    amplitude_at: Choice[AmplitudeAt] = "x"
    """Take the band at x itself or, as the method's authors do, at each table's nearest node."""
    poles: Choice[Literal["linearize", "drop"]] = "linearize"
    """Linearize a ratio whose denominator nears zero, or drop data sets by `drop_above`."""
    drop_above: Nullable[PositiveFloat] = _DEFAULT_DROP_ABOVE
    """The χ² limit of `poles: drop`, which another limit implies. `null` keeps exact ratios."""
    profiles: ListOf[Choice[Literal["experiment", "process"]]] = ()
    """Add a group for each experiment or process, named as in `experiment:HERA`."""
    groups: MappingOf[Names] = Field(default_factory=dict)
    """Further groups of data sets, each a list of names or shell patterns."""
    kfold: OptionalBlock[Kfold] = None
    """A run card's block or the path of the card. Its folds are the groups `fold 1`, `fold 2`..."""
    closure: OptionalBlock[Closure] = None
    """Run a closure test."""
    combine: OptionalBlock[Combine] = None
    """Pool the sets into one, named `combined`."""
    seed: NonNegativeInteger = 0
    """The seed of every random choice."""

    @model_validator(mode="before")
    @classmethod
    def _read_run_cards(cls, config: Any) -> Any:
        if not isinstance(config, Mapping):
            return config
        if config and set(map(normalize_key, config)).isdisjoint(_IDENTIFYING_KEYS):
            raise ValueError(
                "has none of the keys pdf, theory and dataset_inputs; "
                "give a config of a PDF study, such as those that `pdfshap configs` writes"
            )
        return merge_run_cards(config)

    @field_validator("members", mode="before")
    @classmethod
    def _check_member_keyword(cls, members: Any) -> Any:
        is_word = isinstance(members, str) and members.isalpha()
        if is_word and normalize_key(members) not in ("central", "replicas"):
            raise ValueError(f"{members!r} is not central, replicas or a list of member numbers")
        return members

    @model_validator(mode="after")
    def _check_game_keys(self) -> Self:
        x = self.x_values
        if len(set(x)) < len(x):
            raise ValueError("x has a value twice; list each once")
        if len(self.width) not in (1, len(x)):
            raise ValueError(f"width has {len(self.width)} values; give one, or {len(x)} as x has")
        if not isinstance(self.members, str) and len(set(self.members)) < len(self.members):
            raise ValueError("members has a number twice; list each once")
        if self.sum_rules == "spectators" and self.basis != "evolution":
            raise ValueError("sum_rules: spectators needs Σ as a player; set basis: evolution")
        is_explicit = "poles" in self.model_fields_set
        if is_explicit and self.poles == "linearize" and self.pole_policy.method == "drop":
            raise ValueError("drop_above has no effect with poles: linearize; remove one of them")
        players = BASES[self.basis].players
        if self.closure and self.closure.tension and self.closure.tension.player not in players:
            player = self.closure.tension.player
            hint = suggest_name(player, players)
            raise ValueError(f"closure.tension: no player {player!r}; {hint}")
        return self

    @model_validator(mode="after")
    def _check_sets(self) -> Self:
        if self.combine and len(set(self.pdf)) < max(2, len(self.pdf)):
            raise ValueError("combine needs two or more sets under pdf; list each once")
        names = self._set_names
        if isinstance(self.scale, dict):
            if unknown := sorted(self.scale.keys() - names):
                hint = suggest_name(unknown[0], names)
                raise ValueError(f"scale: no set {unknown[0]!r} is evaluated; {hint}")
        elif len(self.scale) not in (1, len(names)):
            raise ValueError(f"scale has {len(self.scale)} values; give one, or one for each set")
        if len(set(self.labels)) < len(names):
            raise ValueError("pdf has two sets of one name and scale; remove or rename one")
        return self

    @property
    def _set_names(self) -> list[str]:
        return [POOL_NAME] if self.combine else [Path(pdf).name for pdf in self.pdf]

    @property
    def rules(self) -> GameRules:
        return GameRules(self.clip, self.sum_rules, self.amplitude_at)

    @property
    def pole_policy(self) -> PolePolicy:
        if self.drop_above is None:
            return PolePolicy("exact")
        if self.poles == "drop" or self.drop_above != _DEFAULT_DROP_ABOVE:
            return PolePolicy("drop", self.drop_above)
        return PolePolicy("linearize")

    @property
    def x_values(self) -> list[float]:
        if isinstance(self.x, XRange):
            return np.geomspace(self.x.min, self.x.max, self.x.count).tolist()
        return list(self.x)

    @property
    def scan(self) -> list[tuple[float, float]]:
        """Each x with its width, ascending."""
        widths = self.width * (len(self.x_values) // len(self.width))
        return sorted(zip(self.x_values, widths, strict=True))

    @property
    def scales(self) -> tuple[float, ...]:
        """The scale of each set."""
        if isinstance(self.scale, dict):
            return tuple(self.scale.get(name, 1.0) for name in self._set_names)
        return self.scale * (len(self._set_names) // len(self.scale))

    @property
    def labels(self) -> list[str]:
        """The name of each set in the results. That of a set listed twice includes its scale."""
        names = self._set_names
        return [
            name if names.count(name) == 1 else f"{name} (scale {scale:g})"
            for name, scale in zip(names, self.scales, strict=True)
        ]
