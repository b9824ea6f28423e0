"""Repeat the simulation study of Azaïs, Delyon and Portier (section 5.2), and measure the rate of convergence.

    python benchmarks/estimator_study.py [--replicates 50] [--output out/study]

All data are simulated. Every integral is 1. The figures are written to the output folder and the tables printed.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from os import cpu_count
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from driftmean import InputError, integrate, plugin_bandwidth

# Each model is the product of its factor over the axes of Q = [0, 1]^d.
FACTORS = {
    "M1": lambda x: 2 * np.sin(np.pi * x) ** 2,
    "M2": lambda x: (1 + np.pi**2) / (np.pi * (1 + np.e)) * np.sin(np.pi * x) * np.exp(x),
    "M3": lambda x: np.pi / 2 * np.sin(np.pi * x) * (1 + np.cos(5 * np.pi * x)),
    "step": np.ones_like,  # ours: it jumps at the edge of Q
}
MODELS = ["M1", "M2", "M3"]
DESIGNS = ["independent", "Markov"]
DIMENSIONS = [1, 2, 3]
SIZES = [500, 1000, 2000]
RATE_SIZES = [250, 500, 1000, 2000, 4000, 8000]
PROPOSAL = 0.2  # the half-width of a Metropolis–Hastings step
MARGIN = 0.25  # how far the enlarged set reaches beyond Q
SMOOTHNESS = 4  # the r of Theorem 8 that its bandwidth is set for; the kernel's order must be greater
COLOURS = {"plain": "#0072b2", "corrected": "#e69f00", "Monte Carlo": "#999999", "theorem": "#009e73"}
CASE = ["model", "design", "d", "n"]


def draw(design, replicates, size, dimension, rng, margin=0.0):
    """Return (replicates, size, dimension) points, uniform on Q with a margin: independent, or a stationary chain."""
    points = rng.uniform(-margin, 1 + margin, (replicates, size, dimension))
    if design == "Markov":
        moves = rng.uniform(-PROPOSAL, PROPOSAL, points.shape)
        for i in range(1, size):
            proposed = points[:, i - 1] + moves[:, i]
            accepted = (np.abs(proposed - 0.5) <= 0.5 + margin).all(axis=1, keepdims=True)
            points[:, i] = np.where(accepted, proposed, points[:, i - 1])
    return points


def evaluate(points):
    return np.column_stack([factor(points).prod(axis=1) for factor in FACTORS.values()])


def in_cube(points):
    return (np.abs(points - 0.5) <= 0.5).all(axis=1)


def paper_estimates(points):
    values, bandwidth = evaluate(points), plugin_bandwidth(points)
    return {
        "plain": integrate(points, values, bandwidth, corrected=False),
        "corrected": integrate(points, values, bandwidth),
        "Monte Carlo": values.mean(axis=0),
    }


def plain_or_nan(points, **options):
    """A kernel of higher order is refused where its density vanishes. That is counted, and left out of the errors."""
    try:
        return integrate(points, evaluate(points), corrected=False, **options)
    except InputError:
        return np.full(len(FACTORS), np.nan)


def theorem_estimates(points):
    """The setting of Theorem 8: a design that is smooth across the edge of Q, a high order, and h ∝ n^(−1/(r+d))."""
    size, dimension = points.shape
    bandwidth = (0.5 * size ** (-1 / (SMOOTHNESS + dimension))) ** 2 * np.eye(dimension)
    return {"theorem": plain_or_nan(points, bandwidth=bandwidth, inside=in_cube(points), order=6)}


def enlarged_estimates(points):
    return {"enlarged": integrate(points, evaluate(points), corrected=False, inside=in_cube(points))}


def order_estimates(points):
    kernels = [(4, "radial"), (4, "product"), (6, "radial")]
    return {f"{form} {order}": plain_or_nan(points, order=order, form=form) for order, form in kernels}


def simulate(estimators, replicates, sizes, designs=DESIGNS, margin=0.0, seed=2018):
    """Return a row for each case, replicate and estimator. One seed gives the same points every time."""
    rows = []
    with threadpool_limits(1), ThreadPoolExecutor(cpu_count()) as pool:
        for design, dimension, size in product(designs, DIMENSIONS, sizes):
            rng = np.random.default_rng([seed, DESIGNS.index(design), dimension, size])
            for estimates in pool.map(estimators, draw(design, replicates, size, dimension, rng, margin)):
                for estimator, by_model in estimates.items():
                    rows += [(m, design, dimension, size, estimator, e) for m, e in zip(FACTORS, by_model, strict=True)]
    return pd.DataFrame(rows, columns=[*CASE, "estimator", "estimate"])


def summarise(results):
    """Bias, spread and root-mean-square error: a row a case, a column an estimator."""
    errors = (results.set_index([*CASE, "estimator"])["estimate"] - 1).groupby(level=[*CASE, "estimator"])
    table = errors.agg(bias="mean", spread="std", rmse=lambda error: np.sqrt(np.mean(error**2)))
    return table.unstack("estimator")


def findings(results):
    """In how many of the paper's cases each of its statements holds."""
    table = summarise(results).loc[MODELS]
    bias, spread, rmse = table["bias"], table["spread"], table["rmse"]
    by_design, by_dimension = rmse["corrected"].unstack("design"), rmse["corrected"].unstack("d")
    by_model = rmse["corrected"].unstack("model")
    statements = {
        "corrected has a smaller RMSE than plain": rmse["corrected"] < rmse["plain"],
        "plain has a positive bias": bias["plain"] > 0,
        "their spreads are within a factor of 1.5": (spread["corrected"] / spread["plain"]).between(1 / 1.5, 1.5),
        "plain has a smaller spread than Monte Carlo": spread["plain"] < spread["Monte Carlo"],
        "corrected has a smaller spread than Monte Carlo": spread["corrected"] < spread["Monte Carlo"],
        "plain has a smaller RMSE than Monte Carlo": rmse["plain"] < rmse["Monte Carlo"],
        "corrected has a smaller RMSE than Monte Carlo": rmse["corrected"] < rmse["Monte Carlo"],
        "corrected is too low for d = 2 and 3": bias.query("d > 1")["corrected"] < 0,
        "corrected: independent beats Markov": by_design["independent"] < by_design["Markov"],
        "corrected: the RMSE grows with d": (by_dimension[1] < by_dimension[2]) & (by_dimension[2] < by_dimension[3]),
        "corrected: M2 is within a factor of 1.5 of M1": (by_model["M2"] / by_model["M1"]).between(1 / 1.5, 1.5),
        "corrected: M3 is worse than M1": by_model["M3"] > by_model["M1"],
    }
    return pd.DataFrame([(held.sum(), held.size) for held in statements.values()], list(statements), ["holds", "of"])


def rates(results):
    """The exponent a of RMSE ∝ n^(−a), by least squares, with a bootstrap standard error."""
    rng = np.random.default_rng(0)
    keys, exponents = ["model", "design", "d", "estimator"], {}
    for key, group in results[results["model"].isin(MODELS)].dropna().groupby(keys):
        sizes, squares = zip(*((n, (rows["estimate"] - 1) ** 2) for n, rows in group.groupby("n")), strict=True)
        means = [np.append(square.mean(), rng.choice(square, (200, len(square))).mean(axis=1)) for square in squares]
        exponent, *resampled = -np.polyfit(np.log(sizes), 0.5 * np.log(means), 1)[0]
        exponents[key] = f"{exponent:.2f} ± {np.std(resampled):.2f}"
    return pd.Series(exponents).rename_axis(keys).unstack("estimator")[list(COLOURS)]


def refusals(results):
    refused = results[results["estimate"].isna() & (results["model"] == MODELS[0])]
    return refused.groupby(["estimator", "design", "d", "n"]).size()


def rate_study(replicates, sizes=RATE_SIZES):
    paper = simulate(paper_estimates, replicates, sizes)
    return pd.concat([paper, simulate(theorem_estimates, replicates, sizes, margin=MARGIN)])


def extension_study(replicates):
    """The plain estimate as it is, with the enlarged set, and with kernels of higher order, on the largest sample."""
    runs = [(paper_estimates, 0), (enlarged_estimates, MARGIN), (order_estimates, 0)]
    return pd.concat(simulate(estimators, replicates, SIZES[-1:], DESIGNS[:1], margin) for estimators, margin in runs)


def plot_models():
    """Figure 1."""
    figure, panels = plt.subplots(1, 3, figsize=(9, 2.8), sharey=True, layout="constrained")
    x = np.linspace(0, 1, 400)
    for panel, model in zip(panels, MODELS, strict=True):
        panel.plot(x, FACTORS[model](x))
        panel.set(title=model, xlabel="x")
    panels[0].set_ylabel("φ(x)")
    return figure


def plot_boxes(results, model):
    """Figure 2, 3 or 4."""
    figure, panels = plt.subplots(3, 2, figsize=(9, 8), sharex=True, sharey="row", layout="constrained")
    groups = results.groupby([*CASE, "estimator"])["estimate"]
    names = ["plain", "corrected", "Monte Carlo"]
    for panel, (dimension, design) in zip(panels.flat, product(DIMENSIONS, DESIGNS), strict=True):
        panel.axhline(1, color="black", linewidth=0.6)
        for offset, name in enumerate(names, start=-1):
            panel.boxplot(
                [groups.get_group((model, design, dimension, size, name)) for size in SIZES],
                positions=np.arange(len(SIZES)) + 0.26 * offset,
                widths=0.22,
                patch_artist=True,
                manage_ticks=False,
                label=name,
                boxprops={"facecolor": COLOURS[name]},
                medianprops={"color": "black"},
                flierprops={"markersize": 3},
            )
        panel.set_title(f"d = {dimension}, {design}")
        panel.set_xticks(range(len(SIZES)), [f"n = {size:,}" for size in SIZES])
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(f"Model {model}, simulated designs")
    figure.supylabel("Estimate of the integral, which is 1")
    return figure


def plot_rates(results, model="M1"):
    figure, panels = plt.subplots(2, 3, figsize=(10, 6), sharex=True, sharey=True, layout="constrained")
    rmse = summarise(results)["rmse"].sort_index()
    for panel, (design, dimension) in zip(panels.flat, product(DESIGNS, DIMENSIONS), strict=True):
        errors = rmse.loc[model, design, dimension]
        for name, colour in COLOURS.items():
            panel.loglog(errors[name], "o-", color=colour, label=name)
        panel.set_title(f"d = {dimension}, {design}")
        panel.set_xticks(errors.index, map(str, errors.index))
        panel.set_xticks([], minor=True)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside right center")
    figure.suptitle(f"Convergence for model {model}, simulated designs")
    figure.supxlabel("Number of points")
    figure.supylabel("Root-mean-square error")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replicates", type=int, default=50)
    parser.add_argument("--output", type=Path, default=Path("out", "study"))
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)

    results = rate_study(arguments.replicates)
    extensions = extension_study(arguments.replicates)
    paper = results[results["n"].isin(SIZES) & (results["estimator"] != "theorem")]
    results.to_csv(arguments.output / "estimates.csv", index=False)
    plot_models().savefig(arguments.output / "figure1.png")
    for number, model in enumerate(MODELS, start=2):
        plot_boxes(paper, model).savefig(arguments.output / f"figure{number}.png")
    plot_rates(results).savefig(arguments.output / "rates.png")
    tables = {
        "The paper's cases": summarise(paper).round(4),
        "The paper's findings": findings(paper),
        "Exponent a of RMSE ∝ n^(−a)": rates(results),
        "RMSE of the extensions": summarise(extensions)["rmse"].round(4),
        "Replicates refused": refusals(pd.concat([results, extensions])),
    }
    for title, table in tables.items():
        print(f"{title}\n{table.to_string()}\n")


if __name__ == "__main__":
    main()
