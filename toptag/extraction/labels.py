"""Consistency of the labels of several samples."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa

from shapcore.errors import InputError
from toptag.settings import canonicalize_label


def merge_label_variants(labels: pa.ChunkedArray) -> pa.Array:
    """Replace labels that differ in letter case or a final period by the most frequent form."""
    encoded = labels.combine_chunks().dictionary_encode()
    names = [canonicalize_label(name) for name in encoded.dictionary.to_pylist()]
    counts = Counter(dict(enumerate(np.bincount(encoded.indices.drop_null()))))
    variants: dict[str, str] = {}
    for index, _ in counts.most_common():
        variants.setdefault(names[index].casefold().rstrip("."), names[index])
    unified = [variants[name.casefold().rstrip(".")] for name in names]
    return pa.array(unified, pa.string()).take(encoded.indices)


def require_consistent_labels(table: pd.DataFrame, originals: np.ndarray) -> None:
    """Raise `InputError` if a row's label differs from that of its row in `originals`."""
    labels = pd.factorize(table["label"])[0]
    if (differs := labels != labels[originals]).any():
        row, original = table.iloc[differs.argmax()], table.iloc[originals[differs.argmax()]]
        raise InputError(
            f"{row['source']}, entry {row['entry']}: this jet is also in {original['source']} "
            f"under another label ({row['label']} and {original['label']}); give each jet once"
        )
