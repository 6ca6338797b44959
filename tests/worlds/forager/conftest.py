import numpy as np
import pandas as pd
import pytest

from lesionlab.worlds.forager.agents import forager_agent


@pytest.fixture(scope="session")
def reference_agent(reference):
    def load(number=1):
        return forager_agent(pd.read_csv(reference / f"forager/weights_{number}.csv", index_col=0))

    return load


@pytest.fixture(scope="session")
def reference_weights(reference):
    files = [reference / f"forager/weights_{number}.csv" for number in (1, 4)]
    return np.array([pd.read_csv(file, index_col=0) for file in files], np.float32)
