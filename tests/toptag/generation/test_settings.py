from pathlib import Path

import pytest

from shapcore.errors import InputError
from shapcore.runtime.config.loading import load_config
from toptag.generation.settings import GenerationSettings, Stage

CONFIGS = sorted((Path(__file__).parents[3] / "configs" / "generate").glob("*.yaml"))


def test_shipped_configs_have_distinct_seeds():
    seeds = {load_config(GenerationSettings, path).seed for path in CONFIGS}
    assert len(seeds) == len(CONFIGS) > 20


def test_derive_seed_is_distinct_and_in_range():
    seeds = [
        GenerationSettings(process="top", events=1, seed=seed).derive_seed(stage, first)
        for seed in range(3)
        for stage in Stage
        for first in range(0, 100_000, 5000)
    ]
    assert len(set(seeds)) == len(seeds)
    assert 1 <= min(seeds) <= max(seeds) <= 900_000_000


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"events": 5}, "either 'process'"),
        ({"process": "top", "file": "a.lhe"}, "either 'process'"),
        ({"process": "top"}, "'events' is missing"),
        ({"process": "top", "events": 5, "pile_up": 50}, "did you mean 'pileup'"),
        ({"process": "top", "events": 5, "energy": 14}, "energy"),
        ({"process": "top", "events": 5, "parton_pt": 450_000}, "in GeV"),
        ({"process": "top", "events": 5, "pileup": True}, "pileup"),
        ({"file": "a.lhe", "parton_pt": 600}, "no effect"),
        ({"file": "a.lhe", "pileup": 50}, "both or neither"),
    ],
)
def test_settings_invalid_config_error_names_cause(config, cause):
    with pytest.raises(InputError, match=cause):
        load_config(GenerationSettings, config)
