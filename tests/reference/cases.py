"""The cases in `ks/`, as parameters of a test."""

import json
from pathlib import Path

import pytest

NAMES = ["bimodal_d2", "sheared_d2", *(f"{design}_d{d}" for design in ("markov", "uniform") for d in (1, 2, 3))]

each_ks_case = pytest.mark.parametrize(
    "case", [json.loads((Path(__file__).parent / "ks" / f"{name}.json").read_text()) for name in NAMES], ids=NAMES
)
