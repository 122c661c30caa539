"""Save small models, with their margins, in the format of the installed XGBoost.

Run it once under each version whose format differs: `python generate.py`.
"""

import json
from pathlib import Path

import numpy as np
import xgboost

CONFIGURATIONS = {
    "dart": {"booster": "dart", "rate_drop": 0.5, "one_drop": 1, "objective": "binary:logistic"},
    "classes": {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2},
    "vector": {"multi_strategy": "multi_output_tree", "tree_method": "hist"},
}

if xgboost.__version__ >= "3.4":
    CONFIGURATIONS["expectiles"] = {
        "objective": "reg:expectileerror",
        "expectile_alpha": [0.1, 0.5, 0.9],
    }

random = np.random.default_rng(0)
rows = random.normal(size=(200, 3)).round(2)
signal = rows[:, 0] * rows[:, 1] + rows[:, 2]
labels = {"dart": signal > 1, "classes": np.digitize(signal, [0, 1]), "vector": rows[:, :2] ** 2}
saved = {}
for kind, parameters in CONFIGURATIONS.items():
    rounds = 1 if kind == "classes" else 3
    matrix = xgboost.DMatrix(rows, labels.get(kind, signal))
    booster = xgboost.train({"max_depth": 2, **parameters}, matrix, rounds)
    saved[kind] = {
        "model": json.loads(booster.save_raw("json")),
        "rows": rows[:10].tolist(),
        "margin": booster.predict(xgboost.DMatrix(rows[:10]), output_margin=True).tolist(),
    }
path = Path(__file__).with_name(f"xgboost-{xgboost.__version__}.json")
path.write_text(json.dumps(saved, separators=(",", ":")) + "\n")
