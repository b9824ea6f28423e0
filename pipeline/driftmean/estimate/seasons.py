"""Regression on the harmonics of the year, at every node of the mesh.

The terms are 1, √2 cos, √2 sin, ... of the time of year, each with a mean square of one. The product of two terms is a
sum of harmonics up to twice the order, so a node's normal matrix follows from that many weighted sums: its moments.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numba
import numpy as np

from driftmean.estimate.casts import Casts
from driftmean.partition.mesh import Mesh, Stencil

HARMONICS = 3
TERMS, MOMENTS = 2 * HARMONICS + 1, 4 * HARMONICS + 1
ORDER = (np.arange(TERMS) + 1) // 2  # the harmonic of each term
STEPS_PER_MONTH = 120  # a cast's time of year is taken to six hours, so its harmonics come from a small table
BLOCK = 64  # nodes solved side by side, in vector registers

_ANGLES = np.outer(
    (np.arange(12 * STEPS_PER_MONTH) + 0.5) / STEPS_PER_MONTH, np.arange(1, 2 * HARMONICS + 1) * np.pi / 6
)
WAVES = np.ones((len(_ANGLES), MOMENTS), np.float32)
WAVES[:, 1::2], WAVES[:, 2::2] = np.sqrt(2) * np.cos(_ANGLES), np.sqrt(2) * np.sin(_ANGLES)
MONTH_MEANS = WAVES[:, :TERMS].reshape(12, -1, TERMS).mean(axis=1)

_PRODUCTS = np.einsum("ti,tj,tk->ijk", WAVES[:, :TERMS], WAVES[:, :TERMS], WAVES, dtype=float) / len(WAVES)
_WHICH = np.argsort(-np.abs(_PRODUCTS), axis=2)[..., :2].copy()  # a product holds two harmonics at most
_FACTORS = np.take_along_axis(_PRODUCTS, _WHICH, axis=2).round(6).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Sample:
    """Weighted casts, ready for regression."""

    stencil: Stencil
    phase: np.ndarray
    weights: np.ndarray
    size: int

    @classmethod
    def of(cls, casts: Casts, weights: np.ndarray, mesh: Mesh) -> "Sample":
        return cls(casts.stencil, phases(casts), weights.astype(np.float32), mesh.size)

    def reweighted(self, weights: np.ndarray) -> "Sample":
        return replace(self, weights=weights.astype(np.float32))

    @cached_property
    def counted(self) -> np.ndarray:
        return np.flatnonzero(self.weights)

    @cached_property
    def moments(self) -> np.ndarray:
        return _moments(*self.stencil, self.phase, self.weights, self.counted, self.size)

    def residuals(self, values: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        return values - evaluate(*self.stencil, self.phase, coefficients)


class Misfit:
    """A fit in progress: its (node, TERMS) coefficients, and the sums at each node of the residuals times the terms."""

    def __init__(self, sample: Sample, values: np.ndarray) -> None:
        self.sample, self.values = sample, values
        self.coefficients, self.sums = np.zeros((2, sample.size, TERMS), np.float32)

    def recount(self) -> float:
        """Take the sums anew from the casts. Returns the weighted sum of squared residuals."""
        sample = self.sample
        self.sums[:] = 0
        arrays = (*sample.stencil, sample.phase, sample.weights, sample.counted)
        return _add_residuals(*arrays, self.values, self.coefficients, self.sums)

    def add(self, step: np.ndarray) -> None:
        """Move the fit. The sums follow as if each cast lay on its nodes, which is near enough for a smooth step."""
        self.coefficients += step
        self.sums -= explained(self.sample.moments, step)


def phases(casts: Casts) -> np.ndarray:
    """Each cast's row of WAVES."""
    return ((casts.time * STEPS_PER_MONTH).astype(np.int32) % len(WAVES)).astype(np.uint16)


@numba.njit(cache=True, nogil=True, inline="always")
def _value(nodes: np.ndarray, shares: np.ndarray, phase: np.ndarray, coefficients: np.ndarray, i: int) -> np.float32:
    value = np.float32(0)
    for corner in range(4):
        at_node = np.float32(0)
        for k in range(TERMS):
            at_node += coefficients[np.uint32(nodes[i, corner]), k] * WAVES[phase[i], k]
        value += shares[i, corner] * at_node
    return value


@numba.njit(cache=True, nogil=True, fastmath=True)
def evaluate(nodes: np.ndarray, shares: np.ndarray, phase: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """The value at each cast of a (node, TERMS) field of coefficients."""
    values = np.empty(len(phase), np.float32)
    for i in range(len(phase)):
        values[i] = _value(nodes, shares, phase, coefficients, i)
    return values


@numba.njit(cache=True, nogil=True, fastmath=True)
def _moments(
    nodes: np.ndarray, shares: np.ndarray, phase: np.ndarray, weights: np.ndarray, counted: np.ndarray, size: int
) -> np.ndarray:
    moments = np.zeros((size, MOMENTS), np.float32)
    for i in counted:
        row = phase[i]
        for corner in range(4):
            node, amount = np.uint32(nodes[i, corner]), shares[i, corner] * weights[i]
            for k in range(MOMENTS):
                moments[node, k] += amount * WAVES[row, k]
    return moments


@numba.njit(cache=True, nogil=True, fastmath=True)
def _add_residuals(
    nodes: np.ndarray,
    shares: np.ndarray,
    phase: np.ndarray,
    weights: np.ndarray,
    counted: np.ndarray,
    values: np.ndarray,
    coefficients: np.ndarray,
    sums: np.ndarray,
) -> float:
    squares = 0.0
    for i in counted:
        residual = values[i] - _value(nodes, shares, phase, coefficients, i)
        squares += weights[i] * residual * residual
        row, weighted = phase[i], weights[i] * residual
        for corner in range(4):
            node, amount = np.uint32(nodes[i, corner]), shares[i, corner] * weighted
            for k in range(TERMS):
                sums[node, k] += amount * WAVES[row, k]
    return squares


@numba.njit(cache=True, nogil=True, inline="always")
def _entry(moments: np.ndarray, node: int, i: int, j: int) -> np.float32:
    """An entry of a node's normal matrix."""
    return _FACTORS[i, j, 0] * moments[node, _WHICH[i, j, 0]] + _FACTORS[i, j, 1] * moments[node, _WHICH[i, j, 1]]


@numba.njit(cache=True, nogil=True, fastmath=True)
def explained(moments: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Each node's normal matrix times its coefficients."""
    sums = np.zeros_like(coefficients)
    for node in range(len(sums)):
        if moments[node, 0]:
            for i in range(TERMS):
                total = np.float32(0)
                for j in range(TERMS):
                    total += _entry(moments, node, i, j) * coefficients[node, j]
                sums[node, i] = total
    return sums


@numba.njit(cache=True, nogil=True, error_model="numpy")
def solve_ridge(moments: np.ndarray, sums: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """Solve (normal matrix + diag(ridge)) x = sums at every node, by Gaussian elimination."""
    solutions = np.empty(sums.shape, np.float32)
    system, factor = np.zeros((TERMS, TERMS + 1, BLOCK)), np.empty(BLOCK)
    for start in range(0, len(sums), BLOCK):
        size = min(BLOCK, len(sums) - start)
        for i in range(TERMS):
            for j in range(i, TERMS):
                for n in range(size):
                    system[i, j, n] = _entry(moments, start + n, i, j)
            for n in range(size):
                # The moments are rounded to single precision, which a small ridge alone would not outweigh.
                system[i, i, n] += ridge[i] + 1e-4 * abs(moments[start + n, 0])
                system[i, TERMS, n] = sums[start + n, i]
        for i in range(TERMS):
            for below in range(i + 1, TERMS):
                for n in range(BLOCK):
                    factor[n] = system[i, below, n] / system[i, i, n]
                for j in range(below, TERMS + 1):
                    for n in range(BLOCK):
                        system[below, j, n] -= factor[n] * system[i, j, n]
        for i in range(TERMS - 1, -1, -1):
            for j in range(i + 1, TERMS):
                for n in range(BLOCK):
                    system[i, TERMS, n] -= system[i, j, n] * system[j, TERMS, n]
            for n in range(size):
                solutions[start + n, i] = system[i, TERMS, n] = system[i, TERMS, n] / system[i, i, n]
    return solutions
