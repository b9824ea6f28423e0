"""Compiling with Numba: once for each version of the code, and free of Python's lock."""

import hashlib
import logging
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba

logger = logging.getLogger(__name__)


def compiled(function: Callable | None = None, /, **options: Any) -> Any:
    """`numba.njit` with a cache, as a decorator with or without further options. Division by zero is as in NumPy."""
    if function is None:
        return partial(compiled, **options)
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # Numba renews its cache when a function's own file changes, but compiles in the functions and constants of other
    # files too. It names the cache after the function, so for a moment that name holds a digest of them all.
    name = function.__qualname__
    function.__qualname__ += f".{_digest(function.__module__)}"
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        _warn_of_no_cache()
    function.__qualname__ = name
    return dispatcher


@cache
def _digest(module: str) -> str:
    """Of a module's source, and that of all the modules of its package that it draws on."""
    package, found, digest = module.partition(".")[0], [module], hashlib.sha256()
    for name in found:
        source = Path(str(sys.modules[name].__file__)).read_text("utf-8")
        digest.update(source.encode())
        imported = re.findall(rf"^from ({package}\.\S+) import", source, re.MULTILINE)
        found += [name for name in imported if name in sys.modules and name not in found]
    return digest.hexdigest()[:12]


@cache
def _warn_of_no_cache() -> None:
    logger.warning("No folder can hold the compiled code, so every run compiles it anew. Set NUMBA_CACHE_DIR to one.")
