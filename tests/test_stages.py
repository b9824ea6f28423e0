"""Data flows one way, and the import statements show it."""

import ast
from pathlib import Path

import pytest

import driftmean

STAGES = ("ingest", "partition", "estimate", "product")
BASICS = ("__version__", "errors", "files", "months", "progress")  # these know no stage
LABELS_AND_FILES = {"xarray", "geopandas", "dask", "distributed", "netCDF4", "h5py", "pyarrow", "pathlib"}
PACKAGE = Path(driftmean.__file__).parent


def imports(part):
    """Each (file, module) that a folder or module imports, with the package's own named like `driftmean.ingest`."""
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                for alias in node.names:
                    words = [*(node.module.split(".") if hasattr(node, "module") else ()), *alias.name.split(".")]
                    yield path.name, ".".join(words[: 2 if words[0] == "driftmean" else 1])


@pytest.mark.parametrize("part", [*STAGES, *BASICS[1:]])
def test_nothing_imports_a_later_stage_or_what_joins_the_stages(part):
    earlier = STAGES[: STAGES.index(part) + 1] if part in STAGES else ()
    allowed = {f"driftmean.{name}" for name in BASICS + earlier}
    assert [(file, name) for file, name in imports(part) if name.startswith("driftmean") and name not in allowed] == []


def test_the_estimator_knows_only_arrays():
    found = list(imports("estimate"))
    assert ("bandwidth.py", "numpy") in found
    assert [(file, name) for file, name in found if name in LABELS_AND_FILES | {"driftmean.files"}] == []
