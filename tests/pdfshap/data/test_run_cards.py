import pytest
import yaml

from pdfshap import starter
from pdfshap.config import StudySettings
from pdfshap.data.inputs import load_inputs
from shapcore.errors import InputError
from shapcore.runtime.config.loading import load_config

HERA = "HERA_CC_318GEV_EP-SIGMARED"
CARD_TEXT = """\ufeffdescription: a fit
Dataset_Inputs:
- &first {dataset: C_D, frac: 0.75, cfac: [NRM], variant: legacy}
- {<<: *first, dataset: E_F}
datacuts:
  Q2min     : 1e1	# GeV2
  combocuts : NNPDF31
  use_cuts  : internal
theory: {theoryid: 40_000_000}
genrep: yes
kfold: {penalties_in_loss: yes, threshold: 1e1, partitions: [{datasets: [C_D], overfit: no}]}
"""


@pytest.fixture(params=["as config", "by path"])
def load_card(tmp_path, request):
    def load(keys, **overrides):
        card = {"dataset_inputs": [{"dataset": HERA, "variant": "legacy"}], "datacuts": {}} | keys
        path = tmp_path / "card.yml"
        path.write_text(yaml.safe_dump(card))
        source = path if request.param == "as config" else {"dataset_inputs": path}
        overrides |= {"pdf": "CT18NNLO", "theory": starter.CONFIG.with_name("theory")}
        return load_config(StudySettings, source, overrides)

    return load


def test_card_as_config_requires_pdf_and_equals_named_card(tmp_path):
    card = tmp_path / "card.yml"
    card.write_bytes(CARD_TEXT.encode())
    with pytest.raises(InputError, match=r"is an NNPDF run card.*--set pdf="):
        load_config(StudySettings, card)
    settings = load_config(StudySettings, card, {"PDF": "CT18NNLO"})
    assert (settings.theory, settings.cuts.q2min) == (40_000_000, 10)
    entries = [(entry.dataset, entry.cfac) for entry in settings.dataset_inputs]
    assert entries == [("C_D", ("NRM",)), ("E_F", ("NRM",))]
    assert settings.kfold.model_extra == {"penalties_in_loss": True, "threshold": 10}
    named = {"pdf": "CT18NNLO", "dataset_inputs": card, "kfold": card}
    assert load_config(StudySettings, named) == settings


def test_config_cuts_override_card_cuts(load_card):
    cuts = load_card({"datacuts": {"q2min": 13.96, "w2min": 15}}, cuts={"W2min": 20}).cuts
    assert (cuts.q2min, cuts.w2min) == (13.96, 20)


@pytest.mark.parametrize(
    ("keys", "point_count"),
    [
        ({"added_filter_rules": [{"process_type": "POS_XPDF", "rule": "x > 0.1"}]}, 39),
        ({"added_filter_rules": [{"dataset": "NNPDF_POS_2P24GEV_FLL", "rule": "x > 0.1"}]}, 39),
        ({"added_filter_rules": [{"dataset": HERA, "rule": "idat < 7", "reason": "a test"}]}, 7),
        ({"drop_internal_rules": ["D0_WPWM_1P96TEV_ASY"]}, 39),
        ({"filter_rules": [{"process_type": "DIS_CC", "rule": "idat >= 30"}]}, 9),
        ({"datacuts": {"use_cuts": "nocuts", "q2min": 1e9}}, 39),
    ],
)
def test_card_rules_are_applied(load_card, keys, point_count):
    assert len(load_inputs(load_card(keys)).values) == point_count


def test_card_intersection_gives_theory_ids(load_card):
    specification = [{"theoryid": 708}, {"theoryid": 208}]
    datacuts = {"use_cuts": "fromintersection", "cuts_intersection_spec": specification}
    assert load_card({"datacuts": datacuts}).cuts.intersect_theories == (708, 208)


def test_covariance_description_names_ignored_card_keys(load_card):
    keys = {"datacuts": {"t0pdfset": "other"}, "theorycovmatconfig": {"pdf": "other"}}
    assert load_inputs(load_card(keys)).covariance_description == (
        "experimental covariance; not applied from the run card: t0pdfset, theorycovmatconfig"
    )
    with_t0 = load_card(keys, t0=starter.CONFIG.with_name(starter.PDF_NAME))
    assert load_inputs(with_t0).covariance_description == (
        "t0 covariance (pdfshap_starter); not applied from the run card: theorycovmatconfig"
    )


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"added_filter_rules": [{"rule": "x > 0.1"}]}, "a dataset or a process_type"),
        ({"added_filter_rules": [{"dataset": HERA, "rule": "print(x)"}]}, "is not supported"),
        ({"datacuts": {"use_cuts": "fromfit"}}, "use_cuts: fromfit"),
        ({"datacuts": {"use_cuts": "fromintersection"}}, "write cuts_intersection_spec"),
        ({"datacuts": {"unpolarized_bc": "other"}}, "polarized fit"),
        ({"default_filter_rules": 31}, "default_filter_rules"),
    ],
)
def test_unsupported_card_is_rejected_with_cause(load_card, keys, cause):
    with pytest.raises(InputError, match=cause):
        load_card(keys)
