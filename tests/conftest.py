import os
from pathlib import Path

import pytest
from hypothesis import settings

SAMPLES = Path(os.environ.get("DRIFTMEAN_SAMPLES", Path(__file__).resolve().parents[2] / "shared"))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("samples") and not (SAMPLES / "formats").is_dir():
        stop = pytest.fail if os.environ.get("DRIFTMEAN_REQUIRE_SAMPLES") else pytest.skip
        stop(f"no real sample files in {SAMPLES}")


@pytest.fixture(scope="session")
def samples():
    """The folder of real files, with `formats` and `data` in it. Tests that use it carry the `samples` marker."""
    return SAMPLES
