"""Local regressions on the harmonics of the year."""

import numba
import numpy as np

HARMONICS = 3
TERMS = 2 * HARMONICS + 1
ORDER = (np.arange(TERMS) + 1) // 2  # the harmonic of each term


def harmonics(time: np.ndarray, count: int = HARMONICS) -> np.ndarray:
    """The (n, 2 count + 1) terms 1, √2 cos, √2 sin, ... at times in months. Each has a mean square of one."""
    turn = np.exp(1j * (np.pi / 6 * (time % 12)).astype(np.float32))
    terms = np.ones((len(time), 2 * count + 1), np.float32)
    wave = np.float32(np.sqrt(2)) * turn
    for k in range(1, count + 1):
        terms[:, 2 * k - 1], terms[:, 2 * k] = wave.real, wave.imag
        wave *= turn
    return terms


_YEAR = (np.arange(360) + 0.5) / 30
MONTH_MEANS = harmonics(_YEAR).reshape(12, -1, TERMS).mean(axis=1)
# The product of two terms is a sum of harmonics up to twice the order, so those few moments give the normal matrix.
_PRODUCTS = np.einsum("tk,ti,tj->kij", harmonics(_YEAR, 2 * HARMONICS), harmonics(_YEAR), harmonics(_YEAR)) / len(_YEAR)


def normal_matrices(moments: np.ndarray) -> np.ndarray:
    """From (node, 4 HARMONICS + 1) weighted sums of harmonics to (node, TERMS, TERMS) sums of products."""
    return (moments @ _PRODUCTS.reshape(len(_PRODUCTS), -1)).reshape(-1, TERMS, TERMS)


@numba.njit(cache=True, nogil=True)
def deposit_terms(
    nodes: np.ndarray, shares: np.ndarray, amounts: np.ndarray, terms: np.ndarray, size: int
) -> np.ndarray:
    """The sum at each node of the casts' amounts times their terms."""
    sums = np.zeros((size, terms.shape[1]), np.float32)
    for i in range(len(amounts)):
        for corner in range(4):
            node, amount = nodes[i, corner], shares[i, corner] * amounts[i]
            for k in range(terms.shape[1]):
                sums[node, k] += amount * terms[i, k]
    return sums


@numba.njit(cache=True, nogil=True)
def evaluate(nodes: np.ndarray, shares: np.ndarray, terms: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """The value at each cast of a (node, TERMS) field of coefficients."""
    values = np.empty(len(terms), np.float32)
    for i in range(len(terms)):
        value = np.float32(0)
        for corner in range(4):
            node, at_node = nodes[i, corner], np.float32(0)
            for k in range(TERMS):
                at_node += coefficients[node, k] * terms[i, k]
            value += shares[i, corner] * at_node
        values[i] = value
    return values


@numba.njit(cache=True, nogil=True, error_model="numpy")
def solve_ridge(matrices: np.ndarray, sums: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """Solve (matrix + diag(ridge)) x = sums at every node, by Cholesky's method."""
    solutions = np.empty(sums.shape, np.float32)
    lower, x = np.empty((TERMS, TERMS)), np.empty(TERMS)
    for node in range(len(sums)):
        # The matrices are rounded to single precision, which a small ridge alone would not outweigh.
        rounding = 1e-4 * abs(matrices[node, 0, 0])
        for i in range(TERMS):
            for j in range(i + 1):
                rest = matrices[node, i, j] + (ridge[i] + rounding if i == j else 0.0)
                for k in range(j):
                    rest -= lower[i, k] * lower[j, k]
                lower[i, j] = 1 / np.sqrt(rest) if i == j else rest * lower[j, j]
            rest = float(sums[node, i])
            for k in range(i):
                rest -= lower[i, k] * x[k]
            x[i] = rest * lower[i, i]
        for i in range(TERMS - 1, -1, -1):
            rest = x[i]
            for k in range(i + 1, TERMS):
                rest -= lower[k, i] * x[k]
            x[i] = solutions[node, i] = rest * lower[i, i]
    return solutions
