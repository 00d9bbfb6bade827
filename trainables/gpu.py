"""Whether this process can train on a GPU, and what an error there means."""

import importlib.util
import os
import shutil
from functools import cache

import torch


@cache
def problem() -> str | None:
    """Return why torch cannot use a GPU, or None if it can. One that torch lists may still be too old for its build."""
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} is a build without CUDA"
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        return str(error).strip().splitlines()[0]
    return None


def best_device() -> torch.device:
    return torch.device("cpu" if problem() else "cuda")


@cache
def runs_triton(device: torch.device) -> bool:
    """Triton needs an Ampere card or a later one, and a C compiler for the code that launches its kernels."""
    has_compiler = any(map(shutil.which, [os.environ.get("CC", "gcc"), "clang"]))
    is_recent = torch.version.cuda is not None and torch.cuda.get_device_capability(device) >= (8, 0)
    return is_recent and has_compiler and importlib.util.find_spec("triton") is not None


def release_memory() -> None:
    torch.cuda.empty_cache()


def is_out_of_memory(error: Exception) -> bool:
    """CUDA's libraries allocate memory of their own, and report its lack in their own words."""
    words = ("CUDA error: out of memory", "CUDA: out of memory", "_STATUS_ALLOC_FAILED", "_DEVICE_ALLOCATION_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(word in str(error) for word in words)


def is_broken() -> bool:
    """After some errors, such as an index out of range in a kernel, every later CUDA call in the process fails."""
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False
