from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from micrograd_runst import Value
from micrograd_runst.training.tables import as_table

ROWS = [[1.0, 2.0], [3.0, 4.0], [0.0, 1.0]]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    "data",
    [
        ROWS,
        tuple(map(tuple, ROWS)),
        [[Value(1), Fraction(2)], np.array([3, 4]), (False, Decimal(1))],
        np.array(ROWS, dtype=">i4"),
        np.asfortranarray(ROWS),
        np.repeat(ROWS, 2, axis=0)[::2],
        pd.DataFrame(ROWS, columns=["a", "b"], index=[7, 5, 3]),
        pd.DataFrame({"a": pd.array([1, 3, 0], dtype="Int64"), "b": [2.0, 4.0, 1.0]}),
    ],
)
def test_every_form_gives_the_same_table(data, dtype):
    table = as_table(data, "X", dtype)
    assert table.tolist() == ROWS
    assert table.dtype == np.dtype(dtype) and table.flags.c_contiguous


@pytest.mark.parametrize(
    "data", [[0, 1], range(2), iter([0, 1]), [Value(0), 1], np.arange(2), pd.Series([False, True])]
)
def test_a_flat_list_is_one_column(data):
    assert as_table(data, "y").tolist() == [[0], [1]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "X is empty"),
        ([[], []], "X is empty"),
        (pd.DataFrame(), "X is empty"),
        ([[1, 2], [3, 4], [5]], "Row 2 of X has 1 number.*row 0 has 2"),
        ([[1, 2], 3], "Row 1 of X has 1 number"),
        ([[1, 2], [3, "4"]], "Row 1 of X has '4', which is not a number"),
        ([1, None], "Row 1 of X has None"),
        ([1, 2j], "Row 1 of X has 2j"),
        ([1, 10**400], "Row 1 of X"),
        ([1, Fraction(10**400, 3)], "Row 1 of X"),
        ([[1, 2], [3, np.nan], [np.nan, 1]], "Row 1 of X has nan in column 1"),
        (np.array([1, 2, -np.inf]), "Row 2 of X has -inf"),
        (np.ma.array([1, 2], mask=[0, 1]), "Row 1 of X has nan"),
        ([1, 1e39], "Row 1 of X has 1e.39.*too large for float32"),
        (list(np.ma.array([[1, 2], [3, 4]], mask=[[0, 0], [0, 1]])), "Row 1 of X has nan"),
        (list(np.ma.array([1, 2], mask=[0, 1])), "Row 1 of X has nan"),
        ([[1, 2], [3, np.ma.masked]], "Row 1 of X has nan in column 1"),
        ([[Value(1), 2], [3, np.ma.masked]], "Row 1 of X has nan in column 1"),
        ([list(np.ma.array([[1], [2]], mask=[[0], [1]]))], r"Row 0 of X has nan at \[1, 0\]"),
        ([[[1, 2], [3, 4]], [[1, 2]]], "Row 1 of X has 1 by 2 number.*row 0 has 2 by 2"),
        ([[[1, 2], [3]]], "Row 0 of X has parts of different lengths"),
        (np.array(["2020-01-01"], dtype="datetime64[ns]"), "Row 0 of X .* not a number"),
        (pd.DataFrame({"a": [1, 2], "b": [3, "cat"]}), "Row 1 of X has 'cat'"),
        (pd.DataFrame({"a": pd.array([1, None], dtype="Int64"), "b": [1.5, 2]}), "Row 1 of X"),
    ],
)
def test_bad_data_names_its_row(data, message):
    with pytest.raises(ValueError, match=message):
        as_table(data, "X", "float32")


@pytest.mark.parametrize("data", [3.0, None, "data.csv", {"a": [1]}, {1, 2}, np.array(1.0)])
def test_what_is_no_table_at_all(data):
    with pytest.raises(TypeError, match="X must be a list, array or data frame"):
        as_table(data, "X")
