"""What a product records about its own making."""

import json
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any, Self

import xarray as xr

from driftmean import __version__


@dataclass(frozen=True)
class Provenance:
    """Each field is stored as JSON, in a global attribute named ``driftmean_<field>``.

    Attributes
    ----------
    settings : dict
        Every setting, defaults included, by section.
    inputs : dict
        The SHA-256 of each file that was read, by path.
    code : str
        A digest of the package's source and of its libraries' versions.
    cast_counts : dict
        For each variable, how many casts were accepted at the first depth, and how many rejected for each reason.
    """

    settings: dict[str, dict[str, Any]]
    inputs: dict[str, str]
    code: str
    cast_counts: dict[str, dict[str, int]]

    @classmethod
    def of(cls, product: xr.Dataset) -> Self:
        """Read a product's record."""
        return cls(*(json.loads(product.attrs[f"driftmean_{field.name}"]) for field in fields(cls)))

    def attributes(self) -> dict[str, str]:
        """Give the record as global attributes, dated now."""
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        return {
            "source": f"in situ ocean profiles, averaged by driftmean {__version__}",
            "date_created": now,
            "history": f"{now} driftmean {__version__} run",
            "driftmean_version": __version__,
            **{f"driftmean_{field.name}": json.dumps(getattr(self, field.name)) for field in fields(self)},
        }
