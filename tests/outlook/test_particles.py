import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from driftmean.errors import InputError
from driftmean.outlook.particles import feynman_kac

each_selection = pytest.mark.parametrize("selection", ["multinomial", "systematic"])

# A chain on four states, of which the last kills.
MOVES = np.array([[0.5, 0.3, 0.1, 0.1], [0.2, 0.4, 0.2, 0.2], [0.1, 0.2, 0.4, 0.3], [0.25, 0.25, 0.25, 0.25]])
POTENTIAL = np.array([0.3, -0.5, 0.8, -np.inf])
OPERATOR = np.exp(POTENTIAL)[:, None] * MOVES


def jump(x, rng):
    assert (x != 3).all(), "a dead particle was moved"
    return (rng.random((len(x), 1)) > MOVES.cumsum(axis=1)[x, :-1]).sum(axis=1)


def chain(start, **settings):
    return feynman_kac(start, jump, POTENTIAL.take, rng=1, **settings)


def walk(x, rng):
    return x + rng.standard_normal(x.shape)


def well(x):
    return -(x**2)


def exact_walk(steps, x):
    a = c = 0.0
    log_mass = [0 * x]
    for _ in range(steps):
        a, c = 1 + a / (1 + 2 * a), c - 0.5 * np.log(1 + 2 * a)
        log_mass.append(c - a * x**2)
    return np.array(log_mass)


def assert_unbiased(samples, expected, axis=-1):
    error = samples.std(axis=axis) / np.sqrt(samples.shape[axis])
    assert (np.abs(samples.mean(axis=axis) - expected) <= 4 * error + 1e-12).all()
    assert error.max() < 0.03 * np.abs(expected).max(), "too noisy to show a bias"


@each_selection
def test_gaussian_walk(selection):
    exact = exact_walk(40, 0.0)
    assert exact[10] == pytest.approx(-5.807610143, abs=1e-9)
    result = feynman_kac(0, walk, well, steps=40, particles=50_000, rng=0, selection=selection)
    assert_allclose(result.log_mass, exact, atol=0.08)
    assert result.eigenvalue == pytest.approx((2 + np.sqrt(3)) ** -0.5, rel=0.003)


@each_selection
def test_walk_is_unbiased_with_few_particles(selection):
    starts = np.array([0.0, 1.0, -1.5])
    settings = {"steps": 6, "particles": 8, "replicates": 20_000, "selection": selection}
    result = feynman_kac(starts, walk, well, rng=0, batch=True, **settings)
    ratio = result.mass / np.exp(exact_walk(6, starts))[..., None]
    assert_unbiased(ratio, 1)
    assert np.log(ratio[-1]).mean() < -0.2  # the logarithm is biased, so the check above has teeth


@each_selection
@pytest.mark.parametrize("particles", [1, 2, 7])
def test_finite_chain_is_unbiased_despite_extinction(selection, particles):
    settings = {"steps": 5, "particles": particles, "replicates": 70_000 // particles, "selection": selection}
    result = chain(np.arange(4), batch=True, test_function=lambda x: x[:, None] == np.arange(4), **settings)
    powers = np.array([np.linalg.matrix_power(OPERATOR, step) for step in range(6)])
    assert_unbiased(result.mass, powers.sum(axis=2))
    assert_unbiased(result.integral, powers, axis=2)


def test_finite_chain_eigenvalue():
    result = chain(0, steps=60, particles=20_000)
    assert result.eigenvalue == pytest.approx(np.linalg.eigvals(OPERATOR).real.max(), rel=0.005)


@pytest.mark.parametrize("particles", [3, 30])
def test_own_variance_is_unbiased(particles):
    result = chain(0, steps=6, particles=particles, replicates=60_000)
    exact = np.array([np.linalg.matrix_power(OPERATOR, step)[0].sum() for step in range(7)])
    claimed = result.mass**2 * np.nan_to_num(result.relative_variance)
    assert_allclose(claimed.mean(axis=1), ((result.mass - exact[:, None]) ** 2).mean(axis=1), rtol=0.05, atol=1e-12)


def test_relative_variance_grows_as_steps_over_particles():
    def scaled(steps, particles):
        result = feynman_kac(0.0, walk, well, steps=steps, particles=particles, replicates=1500, rng=0)
        return np.var(result.mass[-1] / np.exp(exact_walk(steps, 0.0)[-1])) * particles / steps

    assert_allclose([scaled(40, 400), scaled(20, 100)], scaled(20, 400), rtol=0.25)


def test_variance_saturates_in_a_long_run_and_is_withheld_for_systematic_selection():
    result = feynman_kac(0.0, walk, well, steps=2000, particles=2, rng=0)
    assert result.relative_variance[-1] == 1
    assert np.isfinite(result.log_mass).all()
    assert np.isnan(chain(0, steps=3, particles=50, selection="systematic").relative_variance).all()


def offspring(weights, selection, replicates):
    """How many children each particle has in one selection. The first step only hands out labels."""
    count = len(weights)
    with np.errstate(divide="ignore"):
        potential = np.append(np.log(weights), 0)

    def label(x, rng):
        return np.where(x == count, np.arange(len(x)) % count, x)

    settings = {"steps": 2, "particles": count, "replicates": replicates, "selection": selection}
    return (feynman_kac(count, label, potential.take, rng=0, **settings).states[..., None] == np.arange(count)).sum(1)


@given(st.lists(st.sampled_from([0, 0, 1e-300, 1e-3, 0.3, 1, 40]), min_size=1, max_size=40).filter(any))
def test_systematic_selection_rounds_each_share(weights):
    children = offspring(weights, "systematic", 50)
    assert (np.abs(children - len(weights) * np.array(weights) / sum(weights)) < 1 + 1e-9).all()
    assert not children[:, np.equal(weights, 0)].any()


def test_multinomial_selection_has_multinomial_moments():
    shares = np.array([0, 0.5, 0.01, 0.01, 0.01, 0.01, 0.01, 0, 0.15, 0.3, 0])
    children = offspring(shares, "multinomial", 40_000)
    assert_unbiased(children, 11 * shares, axis=0)
    assert_allclose(np.cov(children.T), 11 * (np.diag(shares) - np.outer(shares, shares)), atol=0.06)


@each_selection
def test_extinction_gives_zero(selection):
    result = chain(3, steps=4, particles=10, selection=selection, test_function=np.square)
    assert_array_equal(result.mass, [1, 0, 0, 0, 0])
    assert_array_equal(result.integral, [9, 0, 0, 0, 0])
    assert np.isnan(result.mean[1:]).all()
    assert result.eigenvalue == 0


@pytest.mark.parametrize("shift", [-1e4, 1e4])
def test_log_space_survives_extreme_potentials(shift):
    plain = feynman_kac(0.0, walk, well, steps=5, particles=100, rng=0)
    shifted = feynman_kac(0.0, walk, lambda x: well(x) + shift, steps=5, particles=100, rng=0)
    assert_allclose(shifted.log_mass - shift * np.arange(6), plain.log_mass, atol=1e-8)


def test_vector_states_in_a_batch_stay_with_their_start():
    starts = np.array([[0.0, 0.5], [1.0, 0.0], [1.0, -1.0]])
    result = feynman_kac(starts, walk, lambda x: well(x).sum(axis=1), steps=4, particles=40_000, rng=0, batch=True)
    assert_allclose(result.log_mass, exact_walk(4, starts).sum(axis=2), atol=0.06)
    assert result.states.shape == (3, 40_000, 2)


def test_the_generator_alone_decides_and_start_is_left_alone():
    def in_place(x, rng):
        x += rng.standard_normal(x.shape)
        return x

    start = np.array(0.5)
    first, again, other = (
        feynman_kac(start, in_place, well, steps=5, particles=20, rng=rng).log_mass
        for rng in (3, np.random.default_rng(3), 4)
    )
    assert_array_equal(first, again)
    assert first[-1] != other[-1]
    assert start == 0.5


def test_no_steps():
    result = chain(0, steps=0, particles=5)
    assert result.log_mass.tolist() == [0]
    with pytest.raises(InputError, match="one step"):
        _ = result.eigenvalue


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": -1}, "steps"),
        ({"particles": 0}, "particles"),
        ({"particles": 1e3}, "integer"),
        ({"replicates": 0}, "replicates"),
        ({"selection": "best"}, "selection"),
        ({"batch": True}, "first axis"),
        ({"start": [0.0, 1.0]}, r"log_potential must return the shape \(10,\)"),
        ({"mutate": lambda x, rng: None}, "mutate must return"),
        ({"test_function": np.mean}, "test_function must return"),
        ({"log_potential": lambda x: np.where(x > 0, np.nan, 0)}, "nan at step 1"),
        ({"log_potential": lambda x: x + np.inf}, "inf at step 0"),
    ],
)
def test_bad_input_is_named(options, message):
    settings = {"start": 0.0, "mutate": walk, "log_potential": well, "steps": 3, "particles": 10, "rng": 0}
    with pytest.raises(InputError, match=message):
        feynman_kac(**settings | options)
