import numpy as np

from colorcat.palette import Palette
from colorcat.retrieval.columns import COLUMNS, _derive_batch, derive_columns
from colorcat.retrieval.embedding import BATCH_SIZE
from tests.support.library import make_analyses


def make_random_analyses():
    """Return analyses whose palettes have from 0 to 40 swatches."""
    rng = np.random.default_rng(0)
    palettes = [
        Palette.from_colors(rng.integers(0, 256, (k, 3)), rng.uniform(1, 9, k))
        for k in (16, 1, 3, 40)
    ]
    return make_analyses([palettes[0], Palette(b""), *palettes[1:]])


def test_derive_columns_returns_declared_dtypes():
    analyses = make_random_analyses()[:3]

    columns, unconverted_columns = derive_columns(analyses), _derive_batch(analyses)

    assert columns["visible"].tolist() == [True, False, True]
    for name, dtype in COLUMNS.items():
        assert (columns[name].dtype, columns[name].shape) == (dtype.base, (3, *dtype.shape))
        np.testing.assert_array_equal(columns[name], unconverted_columns[name], name)


def test_derive_columns_is_independent_of_batch():
    analyses, repeat_count = make_random_analyses(), BATCH_SIZE // 2
    single_rows = [derive_columns([analysis]) for analysis in analyses]

    columns = derive_columns(analyses * repeat_count)

    for name, column in columns.items():
        expected = np.concatenate([row[name] for row in single_rows] * repeat_count)
        np.testing.assert_array_equal(column, expected, name)
