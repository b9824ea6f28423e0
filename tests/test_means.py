"""The estimate stage as a whole, on simulated seas with known means."""

import dask
import numpy as np
import pandas as pd
import pytest
import shapely
import shapely.affinity
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from driftmean import Flag, integrate, plugin_bandwidth
from driftmean.analysis.means import monthly_means
from driftmean.partition import as_regions, divide, load_regions
from seas import NO_LAND, START, box_mean, climate, eddies, estimate, floats, table

SEA, AROUND = (-60, -30, 25, 45), (-65, -25, 20, 50)
NO_MEAN = Flag.NO_SEA | Flag.NO_CASTS | Flag.TOO_FEW_CASTS | Flag.SINGLE_FLOAT | Flag.DEGENERATE_POSITIONS
both_methods = pytest.mark.parametrize("method", ["anomaly", "paper"])


def ocean(seed):
    noise = eddies(seed)
    return lambda *place: climate(*place) + noise(*place)


def sampled(field, count=80, months=24, box=AROUND, seed=0):
    casts = floats(count, months, box, seed)
    return table(*casts, temperature=field(*casts[:3]))


@both_methods
def test_a_uniform_sea_reads_exactly_its_temperature(method):
    means = estimate(sampled(lambda *place: 28.3), SEA, 24, method=method)
    np.testing.assert_allclose(means.temperature, 28.3, rtol=0, atol=1e-12)
    assert means.temperature_standard_error.max() < 1e-6


@both_methods
def test_the_units_of_a_variable_change_nothing(method):
    casts = sampled(ocean(0))
    means = estimate(casts.assign(salinity=30 + casts.temperature / 4), SEA, 24, method=method)
    np.testing.assert_allclose(means.salinity, 30 + means.temperature / 4, atol=1e-4)
    np.testing.assert_allclose(means.salinity_standard_error, means.temperature_standard_error / 4, rtol=1e-2)


@both_methods
@pytest.mark.parametrize("turn", [0.37, 101.9, 223.3])
def test_turning_casts_regions_and_land_together_moves_no_mean(method, turn):
    casts = sampled(ocean(1), months=12)
    land = shapely.Polygon([(-70, 33), (-48, 36), (-47, 38), (-70, 48)])
    casts = casts.isel(profile=~shapely.contains_xy(land, casts.lon.values, casts.lat.values))
    turned = casts.assign_coords(lon=(casts.lon + turn + 180) % 360 - 180)
    turned_land = as_regions({"land": shapely.affinity.translate(land, turn)}).geometry[0]
    before = estimate(casts, SEA, 12, land, [25, 35, 45], method=method)
    after = estimate(turned, (-60 + turn, -30 + turn, 25, 45), 12, turned_land, [25, 35, 45], method=method)
    assert before.temperature.notnull().all()
    np.testing.assert_allclose(after.temperature, before.temperature, rtol=0, atol=0.001)


def test_the_number_of_workers_changes_no_bit():
    casts = sampled(ocean(2))
    with dask.config.set(scheduler="synchronous"):
        alone = estimate(casts, SEA, 24, edges=[25, 30, 35, 45])
    with dask.config.set(scheduler="threads", num_workers=4):
        xr.testing.assert_identical(estimate(casts, SEA, 24, edges=[25, 30, 35, 45]), alone)


def test_the_papers_method_is_its_estimator_over_the_sum_of_its_weights():
    casts = sampled(ocean(3), months=1, box=SEA)
    points = np.stack([casts.lon, casts.lat], axis=1)
    values = np.column_stack([casts.temperature, np.ones(len(points))])
    total, area = integrate(points, values, plugin_bandwidth(points))
    assert estimate(casts, SEA, 1, method="paper").temperature.item() == pytest.approx(total / area, abs=1e-6)


def test_the_default_beats_the_paper_and_its_errors_hold():
    errors = {"anomaly": [], "paper": []}
    scaled = []
    for seed in range(4):
        truth, casts = box_mean(ocean(seed), SEA, 36), sampled(ocean(seed), months=36, seed=seed)
        for method, found in errors.items():
            means = estimate(casts, SEA, 36, method=method)
            found.append(means.temperature - truth)
            scaled.append(found[-1] / means.temperature_standard_error)
    assert np.sqrt(np.mean(np.square(errors["anomaly"]))) < 0.3 * np.sqrt(np.mean(np.square(errors["paper"])))
    for method in (0, 1):
        assert 0.7 < np.sqrt(np.mean(np.square(scaled[method::2]))) < 1.2


def test_floats_without_ids_give_the_same_means_and_like_errors():
    casts = sampled(ocean(4))
    named, nameless = (
        estimate(casts, SEA, 24),
        estimate(casts.assign_coords(platform_index=casts.platform_index * 0 - 1), SEA, 24),
    )
    np.testing.assert_allclose(nameless.temperature, named.temperature, atol=0.03)
    np.testing.assert_allclose(nameless.temperature_standard_error, named.temperature_standard_error, rtol=0.2)
    assert (nameless.temperature_float_count == 0).all()


def test_a_fleet_that_spreads_into_cold_water_makes_no_trend():
    lon, lat, time, platform = floats(150, 72, AROUND)
    deployed = (lat < 34 + time / 4) | (platform % 8 == 0)
    casts = table(lon, lat, time, platform, temperature=ocean(5)(lon, lat, time))
    casts = casts.isel(profile=deployed[np.argsort(time, kind="stable")])
    error = estimate(casts, SEA, 72).temperature - box_mean(ocean(5), SEA, 72)
    plain = casts.temperature.groupby("time.year").mean()
    assert plain[0] - plain[-1] > 2
    assert abs(np.polyfit(np.arange(72) / 72, error, 1)[0]) < 0.08


@pytest.mark.parametrize("count", [25, 100])
def test_anomalies_are_not_damped(count):
    def warmth(time):
        return np.sin(time / 5) + 0.6 * np.sin(time / 2.3)

    def field(lon, lat, time):
        return climate(lon, lat, time) + eddies(6, 0.1)(lon, lat, time) + warmth(time) * (1 + (lon + 45) / 30)

    signal = box_mean(lambda lon, lat, time: warmth(time), SEA, 60)
    error = estimate(sampled(field, count, 60), SEA, 60).temperature - box_mean(field, SEA, 60)
    assert abs(np.polyfit(signal, error, 1)[0]) < 0.03


def test_casts_across_an_isthmus_do_not_count():
    lon, lat, time, platform = floats(120, 12, (-20, 20, 0, 20))
    isthmus = shapely.box(-0.2, -30, 0.2, 50)
    casts = table(lon, lat, time, platform, temperature=np.where(lon < 0, 20.0, 25.0) + (lon < 0) * np.sin(time))
    means = estimate(casts.isel(profile=abs(casts.lon.values) > 0.2), (-0.1, 8, 5, 15), 12, isthmus)
    np.testing.assert_allclose(means.temperature, 25, rtol=0, atol=1e-9)


def test_casts_just_outside_lower_the_error():
    small, casts = (-48, -42, 32, 38), sampled(ocean(7), 300)
    inside = (abs(casts.lon + 45) < 3) & (abs(casts.lat - 35) < 3)
    with_halo, without = (estimate(some, small, 24) for some in (casts, casts.isel(profile=inside.values)))
    np.testing.assert_array_equal(with_halo.temperature_count, without.temperature_count)
    assert with_halo.temperature_standard_error.mean() < without.temperature_standard_error.mean()


def test_water_under_winter_ice_is_flagged_and_does_not_read_warm():
    casts = sampled(ocean(8), 150, 48)
    winter = np.isin(np.arange(48) % 12, [0, 1, 2, 3])
    iced = estimate(casts.isel(profile=~((casts.lat > 36) & (casts.time.dt.month <= 4)).values), SEA, 48)
    error = (iced.temperature - box_mean(ocean(8), SEA, 48))[winter]
    np.testing.assert_array_equal(iced.temperature_flag.values & Flag.EXTRAPOLATED_IN_SEASON > 0, winter)
    assert (abs(error) < 1.96 * iced.temperature_standard_error[winter]).mean() > 0.85
    assert abs(error.mean()) < 0.2  # the mean of the water that floats reach is 3 K too warm


def test_water_that_nobody_sampled_widens_the_error():
    casts = sampled(ocean(9), 150)
    whole, south = estimate(casts, SEA, 24), estimate(casts.isel(profile=casts.lat.values < 31), SEA, 24)
    assert (whole.temperature_coverage > 0.9).all() and (whole.temperature_flag == 0).all()
    assert (south.temperature_flag == Flag.EXTRAPOLATED_IN_MONTH | Flag.EXTRAPOLATED_IN_SEASON).all()
    assert south.temperature_standard_error.min() > 5 * whole.temperature_standard_error.max()


def test_a_polar_cap_has_its_true_mean():
    rng = np.random.default_rng(0)
    lon, lat = rng.uniform(-180, 180, 3000), np.degrees(np.arcsin(rng.uniform(np.sin(np.radians(72)), 1, 3000)))

    def field(lon, lat, time):
        return (90 - lat) * (0.2 + 0.1 * np.cos(np.radians(lon)))

    casts = table(lon, lat, rng.uniform(0, 6, 3000), np.arange(3000), temperature=field(lon, lat, 0))
    cap = (-180, 180, 78, 90)
    np.testing.assert_allclose(estimate(casts, cap, 6).temperature, box_mean(field, cap, 6), atol=0.02)


def test_later_months_move_only_the_month_before_them():
    casts, baseline = sampled(ocean(10), months=36), (START, START + 23)
    casts.temperature[::97] = -2
    full = estimate(casts, SEA, 36, baseline=baseline).drop_vars("temperature_gross_errors")
    for months, same in ((24, 24), (30, 29)):
        early = estimate(casts.isel(profile=casts.time.values < START + months), SEA, months, baseline=baseline)
        xr.testing.assert_allclose(early[list(full)].isel(time=slice(same)), full.isel(time=slice(same)), 0, 1e-9)


THIN = {
    "one cast": ([-45], [35], [0], Flag.TOO_FEW_CASTS),
    "one float": ([-45, -44, -46, -45], [35, 36, 36, 33], [7] * 4, Flag.SINGLE_FLOAT),
    "one spot": ([-45] * 5, [35] * 5, range(5), Flag.DEGENERATE_POSITIONS),
    "one line": (
        np.float32(-45 + 0.7 * np.arange(9)),
        np.float32(30 + 0.3 * np.arange(9)),
        range(9),
        Flag.DEGENERATE_POSITIONS,
    ),
    "all outside": ([-29, -28, -27], [35, 37, 35], range(3), Flag.NO_CASTS),
    "all far away": ([100, 101, 102], [0, 2, 0], range(3), Flag.NO_CASTS),
}


@both_methods
@pytest.mark.parametrize("alone", [True, False], ids=["alone", "after a good year"])
@pytest.mark.parametrize("case", THIN)
def test_too_little_data_gives_nan_and_the_reason(case, alone, method):
    lon, lat, platform, reason = THIN[case]
    casts = table(
        np.array(lon, float), np.array(lat, float), 12.5, np.array(platform), temperature=15.0 + np.arange(len(lon)) / 9
    )
    if not alone:
        casts = xr.concat([sampled(ocean(0), 30, 12), casts], "profile")
    means = estimate(casts, SEA, 14, method=method)
    assert means.temperature_flag[12:].values.tolist() == [reason, Flag.NO_CASTS]
    assert means.temperature[12:].isnull().all() and means.temperature_standard_error[12:].isnull().all()
    assert means.temperature[:12].notnull().all() != alone


def test_a_band_without_water_and_a_variable_without_values_say_so():
    casts = sampled(ocean(0), months=3)
    means = estimate(casts.assign(salinity=casts.temperature * np.nan), SEA, 3, edges=[0, 10, 45])
    assert means.temperature_flag.values[0].tolist() == [Flag.NO_SEA, 0]
    assert means.salinity_flag.values[0].tolist() == [Flag.NO_SEA, Flag.NO_CASTS]


@both_methods
@given(
    count=st.integers(1, 40),
    size=st.sampled_from([0.01, 0.5, 5, 60]),
    lat=st.sampled_from([-89.9, -40, 0, 29]),
    lon=st.sampled_from([-180, 0, 178]),
    noise=st.sampled_from([0, 0.1, 12]),
    seed=st.integers(0, 99),
)
def test_any_handful_of_casts_gives_a_mean_with_an_error_or_a_reason(method, count, size, lat, lon, noise, seed):
    rng = np.random.default_rng(seed)
    x, y, time = rng.random((3, count))
    values = 15 + noise * rng.standard_normal(count)
    casts = table(lon + size * x, lat + size * y, 2 * time, rng.integers(-1, 4, count), temperature=values)
    means = estimate(casts, (lon, lon + size, lat, lat + size), 2, method=method)
    missing = means.temperature_flag.values & NO_MEAN > 0
    np.testing.assert_array_equal(np.isfinite(means.temperature), ~missing)
    np.testing.assert_array_equal(np.isfinite(means.temperature_standard_error), ~missing)
    assert (abs(means.temperature[~missing] - values.mean()) <= np.ptp(values) + 1e-9).all()


@both_methods
def test_gross_errors_are_rejected(method):
    casts = sampled(ocean(11))
    clean = estimate(casts, SEA, 24, method=method)
    stuck = (casts.platform_index.values == 3) & (np.arange(casts.time.size) % 3 > 0)
    wild = np.random.default_rng(0).random(casts.time.size) < 0.01
    casts["temperature"] = casts.temperature + 11 * wild[:, None] - 20 * stuck[:, None] * ~wild[:, None]
    means = estimate(casts, SEA, 24, method=method)
    assert clean.temperature_gross_errors == 0
    assert means.temperature_gross_errors == (stuck | wild).sum()
    assert abs(means.temperature - clean.temperature).max() < (0.05 if method == "anomaly" else 0.3)


@pytest.mark.parametrize("baseline", [None, (START, START + 23)])
def test_an_el_nino_and_rings_are_kept(baseline):
    def field(lon, lat, time):
        nino = 8 * np.exp(-(((lon + 35) / 10) ** 2) - ((lat - 24) / 5) ** 2 - ((time - 30) / 2) ** 2)
        rings = np.exp(-(((lat - 42) / 3) ** 2)) * np.sinh(eddies(1, 1)(lon, lat, time).clip(-2.5, 2.5)) * 1.6
        return ocean(12)(lon, lat, time) + nino + rings

    casts = floats(200, 36, AROUND)
    assert (abs(field(*casts[:3]) - climate(*casts[:3])) > 7).sum() > 30
    means = estimate(table(*casts, temperature=field(*casts[:3])), SEA, 36, baseline=baseline)
    assert means.temperature_gross_errors == 0


@pytest.mark.samples
def test_real_zeros_in_the_tropics_are_the_only_casts_rejected(samples):
    real = pd.read_parquet(samples / "data/floats/argo_gdac_sample_floats_surface.parquet")
    time = (real.time.dt.year - 1997) * 12 + real.time.dt.month - 1 + (real.time.dt.day - 0.5) / 31
    columns = (real.lon, real.lat, time, real.platform.astype(int))
    casts = table(*(column.to_numpy() for column in columns), temperature=real.temperature.to_numpy())
    world = shapely.union_all(load_regions(None).geometry)
    assert estimate(casts, world, 324).temperature_gross_errors == (real.temperature < 1).sum() == 11
    sound = casts.isel(profile=casts.temperature.values[:, 0] > 1)
    assert estimate(sound, world, 324).temperature_gross_errors == 0


def test_a_climatology_fills_the_shelf_and_is_corrected_by_the_casts(tmp_path):
    def field(lon, lat, time):
        return climate(lon, lat, time) - 5 / (1 + np.exp((lon + 55) / 0.7))

    lon, lat, time = np.arange(280.5, 350), np.arange(59.5, 10, -1), np.arange(0.05, 12, 0.1)
    biased = field(lon - 360, lat[:, None], time[:, None, None]).reshape(12, 10, 50, 70).mean(axis=1) + 0.7
    xr.Dataset({"sst": (("month", "lat", "lon"), biased)}, {"lat": lat, "lon": lon}).to_netcdf(tmp_path / "guess.nc")
    casts, truth = sampled(field, 60, 12, (-51, -25, 20, 50)), box_mean(field, SEA, 12)
    assert (estimate(casts, SEA, 12).temperature - truth).mean() > 0.5
    np.testing.assert_allclose(
        estimate(casts, SEA, 12, first_guess=tmp_path / "guess.nc").temperature, truth, atol=0.02
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_float_that_is_8_k_off_for_years_cannot_hide(seed):
    casts = sampled(ocean(seed), 40, seed=seed)
    faulty = casts.platform_index.values == 0
    means = estimate(casts.assign(temperature=casts.temperature - 8 * faulty[:, None]), SEA, 24)
    assert 0.9 * faulty.sum() <= means.temperature_gross_errors <= faulty.sum()


def test_at_depth_the_limit_for_gross_errors_is_tighter_and_spares_a_meddy():
    def field(lon, lat, time):
        return 5 + eddies(0, 0.08)(lon, lat, time)

    casts = sampled(field, 40).assign_coords(depth=[1000.0])
    stuck, meddy = (casts.platform_index.values[:, None] == platform for platform in (0, 1))
    casts["temperature"] = casts.temperature * ~stuck + 2.5 * meddy
    assert estimate(casts, SEA, 24).temperature_gross_errors == stuck.sum()


def test_moorings_that_report_often_still_vouch_for_one_another():
    lon, lat, time = np.meshgrid([-48.0, -45, -42], [32.0, 35, 38], np.arange(0.004, 60, 1 / 120), indexing="ij")
    platform = np.arange(9).reshape(3, 3, 1) + np.zeros(lon.shape, int)
    values = 20 + 9 * np.exp(-((time - 30) ** 2)) + eddies(0, 0.3)(lon, lat, time)
    casts = table(lon.ravel(), lat.ravel(), time.ravel(), platform.ravel(), temperature=values.ravel())
    assert estimate(casts, (-50, -40, 30, 40), 60).temperature_gross_errors == 0


def test_a_large_broad_anomaly_does_not_shrink_the_errors():
    scaled = []
    for seed in range(3):

        def field(lon, lat, time, eddy=eddies(seed, 0.3)):  # noqa: B008
            return 25 + 2 * np.sin(time / 4) * (1 + (lon + 45) / 40) + eddy(lon, lat, time)

        box = (-55, -35, 30, 40)
        means = estimate(sampled(field, 20, 48, box, seed), box, 48)
        scaled.append((means.temperature - box_mean(field, box, 48)) / means.temperature_standard_error)
    assert 0.7 < np.sqrt(np.mean(np.square(scaled))) < 1.2


def test_a_sea_first_sampled_after_the_baseline_gets_its_own_mean():
    late, layout = (40, 60, 0, 15), divide(as_regions({"early": SEA, "late": (40, 60, 0, 15)}), NO_LAND, None)
    later = sampled(ocean(1), 60, 24, late)
    casts = xr.concat([sampled(ocean(0)), later.isel(profile=later.time.values >= START + 12)], "profile").sortby(
        "time"
    )
    means = monthly_means(casts, layout, START + np.arange(24), variables=["temperature"], baseline=(START, START + 11))
    means = means.isel(partition=1, depth=0, time=slice(12, None))
    assert abs(means.temperature - box_mean(ocean(1), late, 24)[12:]).max() < 0.25
    assert (means.temperature_flag == Flag.EXTRAPOLATED_IN_SEASON).all()
