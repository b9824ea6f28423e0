import pickle

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import Polygon, box

from driftmean.errors import InputError
from driftmean.partition import as_regions, cells_at_depth, divide, divide_grid, load_land
from driftmean.partition.cells import cut_into_cells

NO_LAND = shapely.MultiPolygon()
RADIUS_KM, ECCENTRICITY = 6378.137, 0.0818191908426  # WGS 84


def box_area(width, south, north):
    """The closed form for the area between two parallels of an ellipsoid."""
    e, sine = ECCENTRICITY, np.sin(np.radians([south, north]))
    q = (1 - e**2) * (sine / (1 - (e * sine) ** 2) + np.arctanh(e * sine) / e)
    return RADIUS_KM**2 * np.radians(width) * (q[1] - q[0]) / 2


def layout_of(edges=None, land=NO_LAND, **shapes):
    return divide(as_regions(shapes), land, edges)


def owners(layout, lon, lat):
    return [k for k, members in enumerate(layout.members([lon], [lat])) if len(members)]


def star(seed, lon=0, radius=20):
    rng = np.random.default_rng(seed)
    angle, reach = np.linspace(0, 2 * np.pi, 15, endpoint=False), radius * rng.uniform(0.3, 1, 15)
    shape = Polygon(np.column_stack([lon + reach * np.cos(angle), 40 + reach * np.sin(angle)]))
    return shape - shapely.Point(lon, 40).buffer(radius / 7)


def test_the_whole_earth():
    assert layout_of(earth=(-180, 180, -90, 90)).partitions[0].area_km2 == pytest.approx(510_065_621.7, rel=1e-9)


@given(st.floats(-180, 360), st.floats(0.01, 359), st.floats(-90, 80), st.floats(0.1, 10))
def test_boxes_have_their_closed_form_area_and_enough_cells(west, width, south, height):
    [partition] = layout_of(a=(west, west + width, south, south + height)).partitions
    assert partition.area_km2 == pytest.approx(box_area(width, south, south + height), rel=1e-6)
    assert len(partition.cells) >= 1000


def test_bands_less_land():
    layout = layout_of([-20.5, 0.25, 30, 60, 70], box(175, 10, 180, 20), a=(170, -160, -20.5, 60), b=(0, 9, 60, 70))
    expected = [box_area(30, -20.5, 0.25), box_area(30, 0.25, 30) - box_area(5, 10, 20), box_area(30, 30, 60), 0]
    assert [p.area_km2 for p in layout.partitions] == pytest.approx([*expected, 0, 0, 0, box_area(9, 60, 70)])
    assert [(p.region, p.band) for p in layout.partitions] == list(np.ndindex(2, 4))
    assert layout.partitions[3].sea.is_empty
    assert len(layout.partitions[3].cells) == 0


@given(st.integers(0, 1000))
def test_cells_match_clipped_polygons(seed):
    shape = star(seed, radius=35)
    [cells] = cut_into_cells(np.array([shape]), 1.0)
    west, south = np.floor(cells.lon), np.floor(cells.lat)
    pieces = shapely.segmentize(shapely.intersection(shape, box(west, south, west + 1, south + 1)), 0.05)
    assert shapely.area(pieces).sum() == pytest.approx(shape.area)
    centres = shapely.get_coordinates(shapely.centroid(pieces))
    np.testing.assert_allclose(np.column_stack([cells.lon, cells.lat]), centres, atol=0.01)
    flat = shapely.transform(pieces, lambda p: np.column_stack([p[:, 0], box_area(1, 0 * p[:, 1], p[:, 1])]))
    np.testing.assert_allclose(cells.area_km2, shapely.area(flat), atol=0.1)


@pytest.mark.parametrize("east", [30.1, 30.4, 30.7])
def test_a_side_along_a_meridian_cuts_its_cells(east):
    [cells] = cut_into_cells(np.array([box(-0.25, 0, east, 40)]), 1.0)
    assert cells.area_km2.sum() == pytest.approx(box_area(east + 0.25, 0, 40))
    assert (cells.lon.min(), cells.lon.max()) == pytest.approx((-0.125, (30 + east) / 2))


@given(st.integers(0, 1000), st.floats(-100, 100))
def test_cells_turn_with_their_region(seed, turn):
    here, there = (layout_of(a=star(seed, lon)).partitions[0].cells for lon in (0, turn))
    np.testing.assert_allclose(there.lon - turn, here.lon, atol=1e-3)
    np.testing.assert_allclose(there.area_km2, here.area_km2, atol=0.01)


def test_specks_far_apart_cost_no_more_than_their_cells():
    [partition] = layout_of(a=box(-150, -60, -149.99, -59.99) | box(20, 60, 20.01, 60.01)).partitions
    assert partition.area_km2 == pytest.approx(2 * box_area(0.01, 60, 60.01), rel=1e-3)
    assert 1000 <= len(partition.cells) < 5000


@given(st.integers(0, 1000), st.floats(-180, 180))
def test_members_match_a_plain_test_at_any_longitude(seed, centre):
    shapes, edges = [star(seed, centre), star(seed + 1, centre + 5)], [25, 40.3, 70]
    layout = layout_of(edges, a=shapes[0], b=shapes[1])
    lon, lat = np.random.default_rng(seed).uniform((centre - 30, 10), (centre + 30, 70), (5000, 2)).T
    assert layout.overlaps == ((0, 1),)
    for partition, members in zip(layout.partitions, layout.members(lon, lat), strict=True):
        inside = shapely.contains_xy(shapes[partition.region], lon, lat)
        np.testing.assert_array_equal(members, np.flatnonzero(inside & (np.digitize(lat, edges) == partition.band + 1)))


@pytest.mark.parametrize("middle", [0, 180, -169.9])
def test_every_cast_on_the_edges_of_touching_regions_has_one_owner(middle):
    west, east = middle - 10, middle + 10
    layout = layout_of(
        [-10, -5, 0, 5, 10],
        a=(west, middle, -10, 0),
        b=(middle % 360, east % 360, -10, 0),
        c=Polygon([(west, 0), (east, 0), (east, 10)]),
        d=Polygon([(west, 0), (east, 10), (west, 10)]),
    )
    lon, lat = (a.ravel() for a in np.meshgrid(middle + np.arange(-10, 11), np.arange(-10, 11)))
    assert layout.overlaps == ()
    for turn in (0, 360, -360):
        members = layout.members((lon + turn).round(6), lat)
        np.testing.assert_array_equal(np.sort(np.concatenate(members)), np.arange(len(lon)))
        assert all(p.area_km2 > 0 for p, casts in zip(layout.partitions, members, strict=True) if len(casts))


def test_owners_of_awkward_casts():
    layout = layout_of([0, 10, 20], box(172, 2, 174, 4), a=(170, 180, 0, 10), b=(160, 180, 0, 20))
    assert owners(layout, 175, 10) == [0, 3]  # a ends at this band edge, and b goes on
    assert owners(layout, -180, 5) == owners(layout, 180, 5) == owners(layout, 170, 0) == [0, 2]
    assert owners(layout, 173, 3) == [0, 2]  # on land
    assert owners(layout, 175, 20) == [3]
    for lon, lat in [(175, 20.001), (-179.999, 5), (np.nan, 5), (175, np.nan), (np.inf, 5), (175, 99999)]:
        assert owners(layout, lon, lat) == []
    assert [len(members) for members in layout.members([], [])] == [0] * 4
    assert owners(layout_of(cap=(0, 360, 80, 90)), 12, 90) == [0]


def test_regions_that_meet_only_on_land_do_not_overlap():
    assert layout_of(None, box(4, -1, 6, 11), a=(0, 6, 0, 10), b=(4, 10, 0, 10)).overlaps == ()


def test_water_left_out_is_reported(caplog):
    layout_of([0, 10], whole=(0, 10, 0, 10))
    assert not caplog.records
    layout_of([0, 10], whole=(0, 10, 0, 10), half=(0, 10, -10, 10), none=(0, 10, 20, 30))
    half, none = caplog.messages
    assert "50 % of the water of region 'half'" in half
    assert "100 % of the water of region 'none'" in none


@pytest.mark.parametrize("edges", [[], [0], [10, 0], [0, 0, 10], [0, 91], [0, np.nan], [40, 50]])
def test_unusable_edges(edges):
    with pytest.raises(InputError, match=r"latitude.edges"):
        layout_of(edges, a=(0, 10, 0, 10))


def test_a_region_all_on_land():
    with pytest.raises(InputError, match="'sahara' is all land"):
        layout_of(None, load_land(), sahara=(0, 10, 20, 25))
    with pytest.raises(InputError, match="all land"):
        divide_grid(as_regions({"sahara": (0, 10, 20, 25)}), load_land(), 5)


def test_a_layout_can_be_sent_to_a_worker():
    layout = pickle.loads(pickle.dumps(layout_of([0, 5, 10], a=(0, 10, 0, 10))))
    assert owners(layout, 5, 7) == [1]


@pytest.mark.parametrize("degrees", [0.6, 2.5, 5, 10])
def test_a_grid_holds_the_water_and_casts_of_overlapping_regions_once(degrees):
    grid = divide_grid(as_regions({"a": (150, 170, 0, 30), "b": (160, 180, 0, 30)}), NO_LAND, degrees)
    assert sum(p.area_km2 for p in grid.partitions) == pytest.approx(box_area(30, 0, 30))
    lon, lat = (a.ravel() for a in np.meshgrid(np.arange(150, 180.1, 2.5), np.arange(0, 30.1, 2.5)))
    members = grid.members(lon, lat)
    np.testing.assert_array_equal(np.sort(np.concatenate(members)), np.arange(len(lon)))
    for partition, casts in zip(grid.partitions, members, strict=True):
        west, south = grid.longitude_edges[partition.region], grid.latitude_edges[partition.band]
        assert partition.sea.bounds == pytest.approx((west, south, west + degrees, south + degrees))
        assert shapely.intersects_xy(partition.sea, lon[casts], lat[casts]).all()
        assert len(partition.cells) >= 25


def test_a_grid_across_the_date_line():
    grid = divide_grid(as_regions({"a": (175, -175, 0, 5)}), NO_LAND, 5)
    assert [owners(grid, lon, 5) for lon in (175, 180, -180, -175, 0)] == [[71], [0], [0], [0], []]


@pytest.mark.parametrize(("degrees", "cause"), [(7, "divide 180"), (0, "divide 180"), (0.01, "limit is 100,000")])
def test_unusable_grids(degrees, cause):
    with pytest.raises(InputError, match=cause):
        divide_grid(as_regions({"a": (0, 90, 0, 60)}), NO_LAND, degrees)


def test_the_sea_shrinks_with_depth():
    world, abyss, north_sea = (
        partition.cells
        for partition in layout_of(
            None, load_land(), a=(0, 360, -90, 90), b=(-150, -140, 25, 35), c=(0, 8, 53, 56)
        ).partitions
    )
    assert cells_at_depth(world, 0) is world
    # The sea covers about 361 million km², and holds about 1,335 million km³.
    assert world.area_km2.sum() == pytest.approx(361e6, rel=0.01)
    areas = [cells_at_depth(world, depth).area_km2.sum() for depth in range(0, 8000, 250)]
    assert np.trapezoid(areas, dx=0.25) == pytest.approx(1335e6, rel=0.02)
    np.testing.assert_array_equal(cells_at_depth(abyss, 2000).area_km2, abyss.area_km2)
    assert len(cells_at_depth(north_sea, 200)) == 0


def test_members_are_the_same_in_blocks(monkeypatch):
    layout = layout_of([-10, 0, 10], west=(0, 10, -10, 10), east=(10, 20, -10, 10))
    lon, lat = np.random.default_rng(0).integers(-12, 22, (2, 200))
    whole = [members.tolist() for members in layout.members(lon, lat)]
    monkeypatch.setattr("driftmean.partition.layout.CASTS_AT_ONCE", 64)
    assert all(whole)
    assert [members.tolist() for members in layout.members(lon, lat)] == whole
    assert [len(members) for members in layout.members([], [])] == [0] * 4
