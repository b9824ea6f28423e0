import numpy as np
import pandas as pd
import pytest
import shapely

from driftmean.partition import OCEAN_LATITUDE_EDGES, cells_at_depth, divide, load_land, load_regions
from driftmean.partition.regions import BUNDLED

PLACES = {
    "pacific": [(180, 0), (-80, 6), (115, 15), (135, 40), (148, 48), (178, 57), (127, -5), (-69, -60), (148, -50)],
    "atlantic": [(-80, 11), (-90, 25), (-55, 58), (-5, 45), (0, 64), (-66, -60), (19, -50)],
    "indian": [(21, -50), (146, -50), (88, 15), (48, 12.5), (95, 11), (115, -12)],
    None: [(18, 35), (6, 42), (35, 43), (38, 21), (51, 38), (3, 56), (-85, 60), (0, 70), (-40, -70), (123, 35)],
}


@pytest.fixture(scope="module")
def oceans():
    return divide(load_regions(None), load_land(None), OCEAN_LATITUDE_EDGES)


def counts(layout, lon, lat):
    return np.reshape([len(members) for members in layout.members(lon, lat)], (3, -1)).sum(axis=1)


def test_the_data_is_small():
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 1e6


@pytest.mark.parametrize("ocean", PLACES)
def test_seas_belong_to_their_ocean(oceans, ocean):
    expected = [len(PLACES[ocean]) * (name == ocean) for name in oceans.names]
    assert counts(oceans, *np.transpose(PLACES[ocean])).tolist() == expected


def test_the_oceans_are_apart_deep_and_within_the_bands(oceans):
    assert oceans.overlaps == ()
    assert tuple(load_regions(None).total_bounds) == (-180, -65, 180, 65)
    for partition in oceans.partitions:
        assert cells_at_depth(partition.cells, 500).area_km2.sum() >= 0.98 * partition.area_km2


@pytest.mark.parametrize(
    ("window", "one", "other"),
    [
        ((-100, 5, -75, 22), (-80, 6), (-80, 11)),
        ((31, 28, 35, 33), (32, 32.5), (33.2, 28.4)),
        ((97, 7.5, 102, 14), (97.5, 9), (101, 10)),
    ],
    ids=["Central America", "Suez", "Kra"],
)
def test_isthmuses_are_unbroken(window, one, other):
    waters = shapely.get_parts(shapely.box(*window) - load_land(None))
    [first], [second] = (waters[shapely.contains_xy(waters, *place)] for place in (one, other))
    assert first.disjoint(second)


@pytest.mark.samples
def test_real_casts_are_shared_as_in_the_paper(oceans, samples):
    names = ["tracks_global_2008_12.parquet", "tracks_global_2017_sep_nov.parquet"]
    casts = pd.concat(pd.read_parquet(samples / "data/floats" / name) for name in names)
    found = counts(oceans, casts.lon, casts.lat)
    assert found.sum() > 0.9 * len(casts)
    np.testing.assert_allclose(found / found.sum(), [0.54, 0.25, 0.21], atol=0.02)
