"""Numba's settings for the loops over levels and characters.

Without its runtime, a function cannot allocate, and no longer counts references to the arrays that it passes on.
That counting would take most of the time.
"""

from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
kernel = njit(**_OPTIONS)
inlined = njit(**_OPTIONS, forceinline=True)
