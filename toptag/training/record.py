"""The files of a training run, and the content of `tagger.json`."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from shapcore.errors import InputError
from shapcore.runtime.run_directory import RunDirectory, RunKind
from toptag.settings import ExtractionSettings
from toptag.training.decorrelation import FlatCut
from toptag.training.domain import Domain
from toptag.training.metrics import Performance
from toptag.training.multiclass import MulticlassPerformance
from toptag.training.settings import TrainingSettings

MODEL_FILE, RECORD_FILE = "model.json", "tagger.json"
TEST_FILE, TRAINING_SAMPLE_FILE = "test.parquet", "training_sample.parquet"
SPLITS_FILE = "splits.parquet"
SEARCH_DIRECTORY, FOLD_DIRECTORY, RETRAINED_DIRECTORY = "search", "folds", "retrained"
TRAINING_RUN = RunKind(
    "toptag train",
    outputs=(
        *(MODEL_FILE, RECORD_FILE, TEST_FILE, TRAINING_SAMPLE_FILE, SPLITS_FILE),
        *(f"{name}/*" for name in (SEARCH_DIRECTORY, FOLD_DIRECTORY, RETRAINED_DIRECTORY)),
    ),
    final_output=RECORD_FILE,
    packages=("hepshap", "xgboost", "hyperopt"),
)


class TaggerRecord(BaseModel):
    """The attributes of `Tagger`, with digests for its models. Format 1 ends at `observables`."""

    format: Literal[1, 2] = 2
    booster_digest: str
    extraction: ExtractionSettings | None
    training: TrainingSettings
    performance: Performance | MulticlassPerformance
    parameters: dict[str, int | float]
    redundant: dict[str, str]
    flat_cut: FlatCut | None
    observables: dict[str, str] = {}
    domain: Domain = Domain()
    retraining_errors: dict[str, float] = {}
    model_digests: dict[str, tuple[str, ...]] = {}


def require_finished(run: Path) -> None:
    """Raise `InputError` unless `run` is a finished training run, or a copy of its tagger."""
    if not (run / RECORD_FILE).is_file():
        RunDirectory(run, TRAINING_RUN).require_finished()


def read_record(run: Path) -> TaggerRecord:
    require_finished(run)
    try:
        return TaggerRecord.model_validate_json((run / RECORD_FILE).read_bytes())
    except ValidationError as error:
        raise InputError(
            f"{run / RECORD_FILE}: damaged, or from a newer hepshap; upgrade, or train again"
        ) from error
