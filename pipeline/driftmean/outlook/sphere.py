"""Nearness on the sphere, and the one-degree grid on which the outlook tabulates what it has learnt."""

import numpy as np

from driftmean.partition.mesh import EARTH_RADIUS_KM

GRID_SHAPE = (180, 360)


def in_space(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Points as (x, y, z) in km. Up to 500 km, a chord is within 0.03 % of the way over the surface."""
    lon, lat = np.radians(lon), np.radians(lat)
    return EARTH_RADIUS_KM * np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def grid_cell(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """The flat index of each point's cell, for longitudes from -180 to 180."""
    return (lat + 90).astype(np.intp).clip(max=179) * 360 + (lon + 180).astype(np.intp).clip(max=359)


def grid_in_space() -> np.ndarray:
    """The centre of every cell."""
    return in_space(*np.meshgrid(np.arange(-179.5, 180), np.arange(-89.5, 90))).reshape(-1, 3)
