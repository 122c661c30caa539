"""Operations on XGBoost models in their JSON form."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xgboost as xgb

from shapcore.errors import InputError
from shapcore.runtime.files import hash_file, write_atomically

LEAF = -1  # the value of `left_children` at a leaf


def write_booster(booster: xgb.Booster, path: Path) -> str:
    """Write a model as JSON, and return the digest of the file."""
    with write_atomically(path) as partial:
        partial.write_bytes(booster.save_raw("json"))
    return hash_file(path)


def read_booster(path: Path, digest: str) -> xgb.Booster:
    if not path.is_file() or hash_file(path) != digest:
        raise InputError(f"{path}: missing, damaged or another tagger's; restore it or train again")
    return xgb.Booster(model_file=bytearray(path.read_bytes()))


def parse_forest(booster: xgb.Booster) -> dict[str, Any]:
    """Return XGBoost's `trees`, the output of each tree (`tree_info`), and `iteration_indptr`."""
    return json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]


def average_boosters(boosters: Sequence[xgb.Booster], feature_names: Sequence[str]) -> xgb.Booster:
    """Return one model with the inputs `feature_names`, whose margin is the mean of the margins.

    The `boosters` must have the same objective and base score. Each may use fewer features.
    """
    trees: list[dict[str, Any]] = []
    outputs, round_starts = [], [0]
    for booster in boosters:
        forest = parse_forest(booster)
        columns = np.array([feature_names.index(name) for name in booster.feature_names or ()])
        round_starts += [len(trees) + start for start in forest["iteration_indptr"][1:]]
        outputs += forest["tree_info"]
        for tree in forest["trees"]:
            # At a leaf, `split_conditions` holds the leaf value.
            scale = np.where(np.equal(tree["left_children"], LEAF), 1 / len(boosters), 1)
            tree["split_conditions"] = (scale * tree["split_conditions"]).tolist()
            tree["base_weights"] = np.divide(tree["base_weights"], len(boosters)).tolist()
            tree["split_indices"] = columns[tree["split_indices"]].tolist()
            tree["tree_param"]["num_feature"] = str(len(feature_names))
            trees.append(tree | {"id": len(trees)})
    model = json.loads(boosters[0].save_raw("json"))
    learner = model["learner"]
    learner["feature_names"] = list(feature_names)
    learner["learner_model_param"]["num_feature"] = str(len(feature_names))
    merged_forest = learner["gradient_booster"]["model"]
    merged_forest |= {"trees": trees, "tree_info": outputs, "iteration_indptr": round_starts}
    merged_forest["gbtree_model_param"]["num_trees"] = str(len(trees))
    return xgb.Booster(model_file=bytearray(json.dumps(model, ensure_ascii=False).encode()))
