"""Skipping lines of k-space lays copies of the image over one another."""

import torch

import hifi
from freqlab.lessons import Array


def skip_columns(image: Array, keep_every: int) -> tuple[Array, Array]:
    """The k-space that is kept, and the magnitude of its inverse transform; all are (H, W)."""
    width = image.shape[1]
    encoding = hifi.Encoding((torch.arange(width) - width // 2) % keep_every == 0)
    kspace = encoding.forward(torch.tensor(image, dtype=torch.complex64))
    return kspace[0].numpy(), encoding.adjoint(kspace).abs().numpy()
