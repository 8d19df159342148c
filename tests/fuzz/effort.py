"""How long the tests of this folder run. CI runs a few fixed examples; FUZZ_TIMES=100 runs 100 times as many, anew."""

import os
from itertools import product

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

TIMES = int(os.environ.get("FUZZ_TIMES", "1"))


def fuzzed(examples):
    """Calls the test again and again, each time with another `random.Random` as `random`."""
    effort = settings(
        max_examples=examples * TIMES,
        derandomize=TIMES == 1,
        # A seed cannot be made simpler.
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: effort(given(random=st.randoms(use_true_random=True))(test))


def on_server(kind, database):
    """The `offline_server` that CI uses. A longer run uses all four."""
    servers = [(kind, database)] if TIMES == 1 else list(product(("laptop", "team"), ("sqlite", "postgresql")))
    return pytest.mark.parametrize("offline_server", servers, ids="-".join, indirect=True)
