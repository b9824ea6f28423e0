"""Bringing a product up to date with its settings and inputs."""

import logging
from contextlib import suppress
from pathlib import Path

import xarray as xr

from driftmean.errors import InputError
from driftmean.estimate.flags import Flag
from driftmean.files import locked, read_note, size_and_time, write_note
from driftmean.gaps import partial_months
from driftmean.means import monthly_means
from driftmean.product import NotAProduct, Provenance, assemble, describe_changes, open_product, write_product
from driftmean.study import Study
from driftmean.workers import software_digest, stage

logger = logging.getLogger(__name__)


def refresh(study: Study) -> xr.Dataset:
    """Write the product of `study`, unless the one on disk was made from the same settings, files and code."""
    path, note = study.product_path, study.cache.folder / "product.json.gz"
    with locked(study.cache.folder):
        previous = _previous(path)
        recipe = (
            study.settings.model_dump(mode="json"),
            {str(file): checksum for file, checksum in study.checksums.items()},
            software_digest(),
        )
        study.cache.keep_only(study.checksums.values())
        if previous is not None and read_note(note).get("stamp") == size_and_time(path):
            record = Provenance.of(previous)
            if (record.settings, record.inputs, record.code) == recipe:
                logger.info("Nothing has changed: %s is up to date", path)
                return previous

        means = _estimate(study)
        described = study.settings.output.model_dump(exclude={"path"}, exclude_none=True)
        product = assemble(
            means,
            months=study.months,
            regions=study.layout.names,
            latitude_edges=study.layout.latitude_edges,
            depths=study.settings.estimate.depths,
            baseline=study.baseline,
            attributes=Provenance(*recipe, _cast_counts(study, means)).attributes() | described,
        )
        write_product(product, path, scratch=study.cache.folder)
        with suppress(OSError):  # without the note, the next run merely does the work again
            write_note(note, {"stamp": size_and_time(path)})
        logger.info("Wrote %s", path)
        if previous is not None:
            _report_changes(previous, product)
        return open_product(path)


def _previous(path: Path) -> xr.Dataset | None:
    """Open the product that is about to be replaced, and refuse to replace anything else that is sound."""
    if not path.exists():
        return None
    if path.is_dir():
        raise InputError(f"[output] path: {path} is a folder")
    try:
        return open_product(path)
    except NotAProduct as error:
        raise InputError(f"{error}. It will not be overwritten: move it, or change [output] path.") from None
    except InputError as error:
        logger.warning("%s. It will be made anew.", error)
        return None


def _report_changes(previous: xr.Dataset, product: xr.Dataset) -> None:
    try:
        for line in describe_changes(previous, product):
            logger.info("%s", line)
    except (KeyError, AttributeError, ValueError):
        logger.warning("The last product had been edited, so its values cannot be compared with the new ones")


def _estimate(study: Study) -> xr.Dataset:
    settings = study.settings.estimate
    # The polygons come first: a mistake in them should not wait for the casts to be read.
    layout, casts, months, baseline = study.layout, study.casts, study.months, study.baseline
    with stage("Estimating means"):
        means = monthly_means(
            casts,
            layout,
            months,
            variables=settings.variables,
            method=settings.method,
            baseline=baseline,
            first_guess=settings.first_guess,
        )
    partial = xr.DataArray(partial_months(casts.time.values, months), dims="time")
    for name in settings.variables:
        means[f"{name}_flag"] = means[f"{name}_flag"] | (partial & means[name].notnull()) * int(Flag.PARTIAL_MONTH)
        if not means[name].count():
            logger.warning("No %s mean could be given; %s_flag says why", name, name)
    return means


def _cast_counts(study: Study, means: xr.Dataset) -> dict[str, dict[str, int]]:
    """Add the verdict of the test for gross errors, which comes after the quality rule."""
    counts = {}
    for name, reasons in study.cast_counts.items():
        gross = int(means[f"{name}_gross_errors"][0])
        counts[name] = reasons | {"accepted": reasons["accepted"] - gross, "gross_error": gross}
    return counts
