import pandas as pd
import pytest
from click.testing import CliRunner

from scripts.papers.lizier import main


def test_quick_run_writes_the_figures_and_tables(tmp_path):
    arguments = [str(tmp_path), "--quick", "--pairs", "2"]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    assert len(list(tmp_path.glob("*.png"))) == 4
    table = pd.read_csv(tmp_path / "paper.csv", index_col=["measure", "network"])
    density = table.loc["density", "structural"]
    # Twins share their founders, and two pairs cannot give a p-value below one half.
    assert density["early"] == pytest.approx(density["passive_early"], rel=0.1)
    assert density["compare_p"] >= 0.5
