from .extract import extract_features as extract_features
from .extract import read_features as read_features
from .extract import write_jets as write_jets
from .features.compute import compute_features as compute_features
from .generate.run import generate_events as generate_events
from .inspection import inspect_file as inspect_file
