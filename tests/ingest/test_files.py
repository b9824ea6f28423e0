"""Finding files, and what is said about those that cannot be read."""

import gzip

import netCDF4
import pytest
import xarray as xr

from driftmean.errors import InputError
from driftmean.ingest import find_files, read_file
from ingest.ingest_files import Cast, write_argo, write_wod_ascii, write_wod_ragged

CASTS = [Cast(k, lat=k, cycle=k) for k in range(1, 6)]


def test_a_tree_gives_its_core_profile_files_once(tmp_path):
    root = tmp_path / "argo [2020]"
    data = ["dac/7/7_prof.nc", "dac/7/profiles/D7_001D.nc", "dac/7/profiles/R7_002.nc", "licensed.csv"]
    others = ["ar_greylist.txt", "ar_index_global_prof.txt.gz", "README.txt", ".cache/x.nc", "dac/7/7_meta.nc"]
    others += ["dac/7/7_Rtraj.nc", "dac/7/7_Sprof.nc", "dac/7/profiles/BD7_001.nc", "dac/7/profiles/SR7_001D.nc"]
    others += ["aux/7/7_meta_aux.nc", "aux/7/profiles/R7_001_aux.nc", "parts/_SUCCESS"]
    for name in data + others:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / "dac/loop").symlink_to(root)
    assert find_files([root, root / "dac/../dac/7/7_prof.nc"]) == [root / name for name in data]
    assert find_files([f"{root}/dac/7/*/*.nc"]) == [root / name for name in data[1:3]]


@pytest.mark.parametrize(
    ("pattern", "cause"), [("a.nc", "no such file"), ("*.nc", "no file matches"), (".", "no files")]
)
def test_a_pattern_must_lead_to_a_file(tmp_path, pattern, cause):
    with pytest.raises(InputError, match=cause):
        find_files([tmp_path / pattern])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (gzip.compress(b"", mtime=0), "empty"),
        (b"<!DOCTYPE html><html>Not found</html>", "web page"),
        (b"PK\x03\x04rest", "zip archive"),
        (b"Dear colleague,\nhere are the floats.\n", "not a WOD or Argo file"),
        (bytes(range(256)) * 9, "not a WOD or Argo file"),
        (b"PAR1 and no more", "Parquet file is cut short"),
        (gzip.compress(b"CDF\x01rest", mtime=0), "gunzip"),
        ("time,lat,lon".encode("utf-16"), "UTF-16"),
        (b"C41746810089454" + b"1" * 100, "line 1 is longer"),
        (b"C9999999999810089454\n", "line 1 is cut short or damaged"),
    ],
)
def test_a_foreign_file_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "casts.nc").write_bytes(content)
    with pytest.raises(InputError, match=rf"casts\.nc: .*{cause}"):
        read_file(tmp_path / "casts.nc")


@pytest.mark.parametrize("write", [write_wod_ascii, write_wod_ragged, write_argo])
@pytest.mark.parametrize("lost", [4, 100, 300])
def test_a_cut_file_is_refused(tmp_path, write, lost):
    path = write(tmp_path / "casts", CASTS)
    path.write_bytes(path.read_bytes().rstrip(b" \n")[:-lost])
    with pytest.raises(InputError, match=r"casts: .*cut short"):
        read_file(path)


def test_an_argo_file_may_have_been_saved_by_xarray(tmp_path):
    original = write_argo(tmp_path / "original", CASTS)
    xr.load_dataset(original, engine="netcdf4").to_netcdf(tmp_path / "saved.nc")
    xr.testing.assert_identical(read_file(tmp_path / "saved.nc"), read_file(original))


def test_gzip_is_known_by_its_content_and_must_be_whole(tmp_path):
    packed = gzip.compress(write_wod_ascii(tmp_path / "plain.gz", CASTS).read_bytes())
    (tmp_path / "packed").write_bytes(packed)
    assert read_file(tmp_path / "packed").identical(read_file(tmp_path / "plain.gz"))
    (tmp_path / "packed").write_bytes(packed[:-3])
    with pytest.raises(InputError, match="gzip file is cut short"):
        read_file(tmp_path / "packed")


@pytest.mark.parametrize(
    ("name", "sizes", "cause"),
    [
        ("z_row_size", [4, 4, 4, 4, 5], "totals 21 but z holds 20"),
        ("z_row_size", [4, 4, 4, 4, 2**31 - 1], "at most"),
        ("Temperature_row_size", [4, 3, 5, 4, 4], "cast 2 has 3 values of Temperature for 4 depths"),
    ],
)
def test_row_sizes_must_fit_the_values(tmp_path, name, sizes, cause):
    path = write_wod_ragged(tmp_path / "casts", CASTS)
    with netCDF4.Dataset(path, "a") as file:
        file[name][:] = sizes
    with pytest.raises(InputError, match=cause):
        read_file(path)


def test_a_forged_dimension_allocates_nothing(tmp_path):
    with netCDF4.Dataset(tmp_path / "casts", "w") as file:
        file.createDimension("casts", 2 * 10**9)
        file.createVariable("wod_unique_cast", "i4", "casts", chunksizes=[1000])
    with pytest.raises(InputError, match="cannot hold"):
        read_file(tmp_path / "casts")
