"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

# Numba notices a change in a function's own file only, not in what it calls. So cache files carry a digest of all.
_SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()[:12]

INLINED = {"forceinline": True, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inline = register_jitable(**INLINED)


def kernel(function: Callable[..., Any], variant: str = "") -> Callable[..., Any]:
    """Compile on first use and keep the result on disk. Closures over different values need their own `variant`."""
    function.__qualname__ = f"{function.__name__}_{variant}_{_SOURCES}"
    return numba.njit(cache=True, error_model="numpy", no_cfunc_wrapper=True)(function)
