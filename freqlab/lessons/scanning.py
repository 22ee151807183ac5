"""The scan, one token at a time: fixed, as a low-pass filter, and as a network has learned it."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from skimage.transform import resize
from torch import Tensor, nn
from torch.nn import functional as F

from freqcore import selective_scan
from freqlab.lessons import Array
from hifi.network.blocks import HiFiMambaBlock, w_laplacian


@dataclass(frozen=True)
class Walk:
    """One channel's scan of an image in row order, with all that happens at each token.

    h = exp(Δ A) h + Δ B u, and y = C · h + D u.
    """

    u: Array  # (h, w), like delta and y.
    delta: Array
    A: Array  # (states,)
    B: Array  # (h, w, states), like C and h.
    C: Array
    D: float
    h: Array
    y: Array


def walk(u: Array, delta: Array, A: Array, B: Array, C: Array, D: float = 0) -> Walk:
    """The networks' own scan. A C that picks one state reads that state out."""
    tokens = (torch.tensor(x, dtype=torch.float32).reshape(1, u.size, -1) for x in (u, delta, B))
    (inputs, steps, writes), rates = tokens, torch.tensor(A, dtype=torch.float32)[None]
    picks = (pick.expand_as(writes) for pick in torch.eye(len(A)))
    states = torch.cat([selective_scan(inputs, steps, rates, writes, x) for x in picks], dim=-1)
    h = states.numpy().reshape(B.shape)
    return Walk(u, delta, A, B, C, D, h, (C * h).sum(-1) + D * u)


def running_average(image: Array, step_size: float | Array) -> Walk:
    """One state, with a B that lets a flat area keep its level."""
    delta = np.broadcast_to(np.float32(step_size), image.shape)
    B = (-np.expm1(-delta) / delta)[..., None]
    return walk(image, delta, -np.ones(1), B, np.ones_like(B))


def frequency_response(step_size: float) -> tuple[Array, Array]:
    """Cycles per pixel, and the share of each that a `running_average` lets through."""
    echo = running_average(np.eye(1, 512, dtype=np.float32), step_size).y[0]
    return np.fft.rfftfreq(len(echo))[::2], np.abs(np.fft.rfft(echo))[::2]


def streams(image: Array) -> tuple[Array, Array]:
    """The W-Laplacian's low and high parts of (H, W)."""
    low, high = w_laplacian(torch.tensor(image)[None, :, :, None])
    return low[0, :, :, 0].numpy(), high[0, :, :, 0].numpy()


def scan_low_stream(image: Array, step_size: float, *, guided: bool) -> Array:
    """A `running_average` of the low stream of (H, W). Guidance lets the high stream change C."""
    low, high = streams(image)
    C = 1 + high / (low + 0.05) if guided else 1
    return C * running_average(low, step_size).y


def fine_detail(output: Array, image: Array) -> float:
    """The share of the image's detail above 1/4 cycle per pixel, along rows, that is kept."""
    kept, true = (np.fft.rfft(x)[:, image.shape[1] // 4 :] for x in (output, image))
    return float(np.vdot(true, kept).real / (np.vdot(true, true).real or 1))


def in_four_directions(image: Array, step_size: float) -> dict[str, Array]:
    """A `running_average` of (H, W) in each of SS2D's orders."""

    def scanned(x: Array) -> Array:
        return running_average(np.ascontiguousarray(x), step_size).y

    backwards = image[::-1, ::-1]
    return {
        "rightwards": scanned(image),
        "downwards": scanned(image.T).T,
        "leftwards": scanned(backwards)[::-1, ::-1],
        "upwards": scanned(backwards.T).T[::-1, ::-1],
    }


@dataclass(frozen=True)
class Selection:
    """How one unit of a trained network scans."""

    channel: int  # The one whose Δ follows the image's edges most closely.
    walk: Walk  # That channel's.
    at_edges: Array  # (channels,): mean Δ at the strongest edges, over that in smooth tissue.


def selections(network: nn.Module, measurement: Any, image: Array) -> list[Selection]:
    """For each unit of a plain HiFi-Mamba. `image` is the truth, which says where the edges are."""
    network, found = deepcopy(network), []  # Hooks must not touch a network that is shared.
    heard: dict[nn.Module, Any] = {}

    def hear(module: nn.Module, _: Any, output: Any) -> None:
        heard[module] = output

    def study(block: HiFiMambaBlock, *_: Any) -> None:
        u = F.silu(heard.pop(block.local))[0].cpu()  # (h, w, channels)
        _, B, C = heard.pop(block.refine).cpu().view(*u.shape[:2], -1).split(block.sizes, dim=-1)
        delta, A, D = (x.cpu() for x in heard.pop(block.scan))
        found.append(_selection(image, u, F.softplus(delta).view(u.shape), A, B, C, D))

    for block in (x for x in network.modules() if isinstance(x, HiFiMambaBlock)):
        block.register_forward_hook(study)
        for layer in (block.local, block.refine, block.scan):
            layer.register_forward_hook(hear)
    with torch.no_grad():
        network(measurement)
    return found


def _selection(image: Array, *scan: Tensor) -> Selection:
    u, delta, A, B, C, D = (x.detach().numpy() for x in scan)
    image = resize(image, u.shape[:2])
    steepness = np.abs(np.gradient(image, axis=1))
    tissue = image >= 0.1 * image.max()
    edges = steepness >= np.percentile(steepness, 95)
    smooth = tissue & (steepness <= np.median(steepness[tissue]))
    logs = np.log(delta + 1e-12).reshape(image.size, -1)
    follows = (steepness - steepness.mean()).ravel() @ logs / (logs.std(0) + 1e-9)
    i = int(follows.argmax())
    own = walk(u[..., i].copy(), delta[..., i].copy(), A[i], B, C, float(D[i]))
    return Selection(i, own, delta[edges].mean(0) / delta[smooth].mean(0))
