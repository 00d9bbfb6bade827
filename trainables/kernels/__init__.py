"""Fused CPU kernels in Numba, and the plain torch versions that they must equal."""
