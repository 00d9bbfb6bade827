"""Triton kernels for the recurrent layers and attention pooling. `functions` is their entry.

At our sizes a GPU's time goes into launching kernels, so each of these does in one launch what takes torch many. They
read the offsets of ragged groups on the device, and so need no padding and no masks.
"""
