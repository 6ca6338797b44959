import numpy as np
import pandas as pd

from scripts.papers.segev import reproduce


def test_the_quick_reproduction_gives_every_figure_and_number(tmp_path):
    reproduce(tmp_path, quick=True)
    assert sorted(file.stem for file in tmp_path.glob("*.png")) == [
        f"figure-{number}" for number in range(1, 10)
    ]
    numbers = pd.read_csv(tmp_path / "numbers.csv", index_col=0)["median"]
    assert np.isfinite(numbers).all()
    assert numbers["fitness"] > 0.2
    assert numbers["all pairs"] < numbers["8 pairs, score"] < numbers["order 1 error, default"]
