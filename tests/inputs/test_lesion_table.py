import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr

import lesionlab as ll
from lesionlab.core.errors import InputError

MASKS = pd.DataFrame([[i & 1, i >> 1 & 1, i >> 2] for i in range(8)], columns=list("abc"))
SCORES = MASKS @ [1.0, 2.0, 3.0]
EXPECTED = ll.lesion_table(MASKS.values, SCORES.values, elements=list("abc"))


@pytest.mark.parametrize(
    ("intact", "performance"),
    [
        (MASKS, SCORES.sort_values(ascending=False)),
        (MASKS[list("cab")], list(SCORES)),
        (MASKS.astype("boolean"), SCORES.astype("Float64")),
        (MASKS.to_dict("records"), SCORES),
        (MASKS.set_index([[1] * 8, MASKS.index]), list(SCORES)),
        (xr.DataArray(MASKS, dims=("row", "region")), xr.DataArray(SCORES.values, dims="row")),
        (MASKS.to_dict("list"), SCORES.to_dict()),
        (scipy.sparse.csr_array(MASKS.values), SCORES),
        (xr.DataArray(MASKS, dims=("configuration", "element")).T, SCORES[::-1]),
    ],
)
def test_every_form_gives_the_same_table(intact, performance):
    table = ll.lesion_table(intact, performance, elements=list("abc"))
    xr.testing.assert_identical(
        table.drop_vars("configuration"), EXPECTED.drop_vars("configuration")
    )


def test_a_masked_score_is_missing():
    scores = np.ma.masked_equal([*SCORES, -999], -999)
    table = ll.lesion_table([*MASKS.values, [1, 1, 0]], scores)
    np.testing.assert_allclose(ll.shapley(table), [1, 2, 3])


def test_named_rows_are_matched_and_kept():
    patients = pd.Index(list("stuvwxyz"))
    scores = SCORES.set_axis(patients)
    table = ll.lesion_table(MASKS.set_axis(patients), {"run": scores[::-1], "talk": -scores[::-1]})
    assert table.performance.sel(configuration="t").values.tolist() == [1, -1]
    with pytest.raises(InputError, match="lacks 's' and has the unknown 'q'"):
        ll.lesion_table(MASKS.set_axis(patients), scores.rename({"s": "q"}))
    with pytest.raises(InputError, match="has 7 configurations"):
        ll.lesion_table(MASKS, SCORES.values[1:])


def test_covariates_follow_their_rows_and_text_becomes_indicators():
    facts = pd.DataFrame({"age": range(60, 68), "sex": [*"fmfmfmf", None]})
    values = ll.lesion_table(MASKS, SCORES, covariates=facts[::-1]).covariate_value
    assert values.covariate.values.tolist() == ["age", "sex=m"]
    np.testing.assert_array_equal(values[[0, 1, 7]], [[60, 0], [61, 1], [67, np.nan]])
    plain = ll.lesion_table(MASKS, SCORES, covariates=np.arange(8)).covariate_value
    assert plain.shape == (8, 1)
