import os

import numpy as np
import pytest


@pytest.fixture(params=range(int(os.environ.get("JUDGE_SEEDS", "1"))))
def random(request):
    """`nox -s judge` repeats the tests that draw data over 20 seeds."""
    return np.random.default_rng(request.param)
