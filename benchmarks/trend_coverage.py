"""How often 95 % trend intervals hold the true slope of simulated series, beside two usual recipes."""

import argparse
import time

import numpy as np
from scipy import signal, stats

from driftmean.product.trend_fit import fit_trends

SLOPE = 0.002


def red(rng, shape, *coefficients):
    """Autoregressive noise of unit variance."""
    noise = signal.lfilter([1], [1, *(-c for c in coefficients)], rng.normal(size=(shape[0], shape[1] + 500)))[:, 500:]
    return noise / noise.std()


def cases(rng, count):
    """Yield a name, the months, the variability (NaN in gaps) and the stated errors, which are added to it."""
    months, shape = np.arange(132), (count, 132)
    small = np.full(shape, 0.1)
    for memory in (0, 0.5, 0.8, 0.95):
        yield f"11 years, AR(1) {memory}", months, red(rng, shape, memory), small
    yield "11 years, like El Niño", months, red(rng, shape, 1.75, -0.78), small
    yield "11 years, slow under fast", months, 0.5 * red(rng, shape, 0.95) + red(rng, shape, 0.2), small
    shrinking = np.geomspace(4, 0.3, 132) * np.ones(shape)
    yield "11 years, errors large at first", months, red(rng, shape, 0.8), shrinking
    gaps = (rng.random(shape) < 0.3) | (months % 12 < 3) | (abs(months - 50) < 12)
    yield "11 years, over half missing", months, np.where(gaps, np.nan, red(rng, shape, 0.8)), small
    yield "3 years, AR(1) 0.8", months[:36], red(rng, (count, 36), 0.8), small[:, :36]
    yearly = red(rng, shape, 0.9).reshape(count, 11, 12).mean(axis=2)
    yield "11 yearly means, AR(1) 0.9", months[6::12], yearly, small[:, :11]


def least_squares(months, values):
    """Whether the plain interval holds the truth, and the one with the effective sample size n (1 − r)/(1 + r)."""
    kept = np.isfinite(values)
    months, values = months[kept], values[kept]
    design = np.column_stack([months, months[:, None] % 12 == np.unique(months % 12)])
    inverse = np.linalg.pinv(design)
    residuals, spare = values - design @ inverse @ values, len(values) - design.shape[1]
    r = max(residuals[1:] @ residuals[:-1] / (residuals @ residuals), 0)
    freedom = np.array([spare, max((spare + 2) * (1 - r) / (1 + r) - 2, 1)])
    margins = stats.t.ppf(0.975, freedom) * np.sqrt(residuals @ residuals / freedom * (inverse[0] @ inverse[0]))
    return abs(inverse[0] @ values - SLOPE) < margins


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    print("| Series | driftmean | Effective sample size | Least squares | Width ÷ ideal | Time ÷ peers' |")
    print("|---|---|---|---|---|---|")
    for name, months, variability, errors in cases(rng, options.series):
        values = SLOPE * months + 5 * np.cos(months * np.pi / 6) + variability + rng.normal(0, errors)
        start = time.process_time()
        fit = fit_trends(months, values, errors)
        middle = time.process_time()
        plain, effective = np.mean([least_squares(months, row) for row in values], axis=0)
        slower = (middle - start) / (time.process_time() - middle)
        miss = abs(fit.slope - SLOPE)
        shares = " | ".join(f"{100 * share:.0f} %" for share in (np.mean(miss < fit.margin), effective, plain))
        print(f"| {name} | {shares} | {np.median(fit.margin) / np.quantile(miss, 0.95):.2f} | {slower:.1f} |")


if __name__ == "__main__":
    main()
