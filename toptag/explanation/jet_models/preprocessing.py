"""weaver's `preprocess.json`: how variables become the input tensors of a network."""

import json
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from shapcore.errors import InputError
from toptag.explanation.jet_models.particles import JetParticles
from toptag.explanation.jet_models.variables import (
    JET_VARIABLES,
    PARTICLE_VARIABLES,
    JetClassVariables,
    MissingAttributeError,
)
from toptag.jets.clustering import rank_by_pt

MAX_INPUT_LENGTH = 10_000


class Standardization(BaseModel):
    median: float = 0
    norm_factor: float = 1
    replace_inf_value: float = 0
    lower_bound: float = -np.inf
    upper_bound: float = np.inf
    pad: float = 0

    def apply(self, values: np.ndarray) -> np.ndarray:
        scaled = np.clip(
            (values - self.median) * self.norm_factor, self.lower_bound, self.upper_bound
        )
        return np.where(np.isfinite(scaled), scaled, self.replace_inf_value)


class InputGroup(BaseModel):
    """One input tensor: [jets, variables, `var_length`], or [jets, variables] without a length."""

    var_names: list[str] = Field(min_length=1)
    var_infos: dict[str, Standardization]
    var_length: int | None = Field(None, ge=1, le=MAX_INPUT_LENGTH)

    @property
    def is_per_particle(self) -> bool:
        return self.var_names[0] not in JET_VARIABLES


class Preprocessing(BaseModel):
    """The names of a network's classes, and the definition of each of its `inputs`."""

    path: Path
    output_names: list[str]
    inputs: dict[str, InputGroup]

    @classmethod
    def from_file(cls, path: Path, input_names: list[str]) -> Self:
        """Read the groups `input_names`. An export omits those that the network does not use."""
        if not path.is_file():
            raise InputError(
                f"{path}: no such file; copy it from weaver's export, beside the model"
            )
        try:
            content = json.loads(path.read_bytes())
            inputs = {name: content[name] for name in input_names}
            result = cls(path=path, output_names=content["output_names"], inputs=inputs)
            for group in result.inputs.values():
                result._require_known_variables(group)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            cause = f"no entry {error}" if isinstance(error, KeyError) else str(error)
            if isinstance(error, ValidationError):
                detail = error.errors()[0]
                cause = f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}"
            raise InputError(f"{path}: {cause}; give the file exported with this model") from error
        return result

    def _require_known_variables(self, group: InputGroup) -> None:
        supported = PARTICLE_VARIABLES if group.is_per_particle else JET_VARIABLES
        for name in group.var_names:
            if name not in supported:
                raise InputError(
                    f"{self.path}: the variable {name} cannot be computed for part of a jet; "
                    "use JetClass's variables, or call the network from a Python function"
                )
            if name not in group.var_infos:
                raise KeyError(name)
        if group.is_per_particle and group.var_length is None:
            raise KeyError("var_length")

    @property
    def max_length(self) -> int:
        """The number of constituents to which the longest input is padded."""
        return max(
            (g.var_length or 1 for g in self.inputs.values() if g.is_per_particle), default=1
        )

    def build_tensors(self, jets: JetParticles, length: int) -> dict[str, np.ndarray]:
        """Return the inputs, with the hardest constituents first and at most `length` of them."""
        variables, constituents = JetClassVariables(jets), jets.constituents
        rows = constituents.list_indices()
        ranks = rank_by_pt(constituents.pt, rows)
        tensors = {}
        for name, group in self.inputs.items():
            values = np.stack([self._compute(n, group, variables) for n in group.var_names], axis=1)
            width = group.var_length
            if width is None:
                tensor = values[:, 0] if len(group.var_names) == 1 else values
                tensors[name] = tensor.astype(np.float32)
                continue
            width = min(width, length) if group.is_per_particle else width
            tensor = np.empty((constituents.size, len(group.var_names), width), np.float32)
            tensor[:] = [[group.var_infos[variable].pad] for variable in group.var_names]
            if group.is_per_particle:
                fits = ranks < width
                tensor[rows[fits], :, ranks[fits]] = values[fits]
            else:
                tensor[:, :, 0] = values
            tensors[name] = tensor
        return tensors

    def _compute(self, name: str, group: InputGroup, variables: JetClassVariables) -> np.ndarray:
        try:
            return group.var_infos[name].apply(
                (PARTICLE_VARIABLES | JET_VARIABLES)[name](variables)
            )
        except MissingAttributeError as error:
            raise InputError(
                f"{variables.jets.locate(0)}: the network needs the variable {name}, but the "
                f"constituents have no {error}; give an input that has it, such as JetClass, "
                "or a network trained on kinematics alone"
            ) from error
