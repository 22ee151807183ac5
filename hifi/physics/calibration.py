"""Coil maps, estimated from the data. They carry the image's smooth phase too, so that what is
left of the image is nearly real. One coil's map is that phase alone."""

import math

import torch
from einops import einsum, rearrange
from torch import Tensor
from torch.nn import functional as F

from freqcore.layers import channels_first, resize
from hifi.physics.coils import normalised, power, principal_coils, root_sum_of_squares
from hifi.physics.fourier import ifft2c

_WIDEST_WINDOW = 1 / 8  # Cycles per pixel. Anything finer would mostly be noise.
_REFINING_BLUR = 16  # Pixels.
_FAINT = 0.02  # Where the image is darker than this, refining leaves its phase much as it was.
_HARMONICS, _MOST_HARMONICS = 16, 24  # Of a fitted map: across the image, and down it.
_STIFFNESS = 1.5e-6


def blurred_images(kspace: Tensor, mask: Tensor) -> Tensor:
    """Coil images from the fully sampled centre of (coils, H, W) k-space; flat if it has none."""
    mask = mask.expand(kspace.shape[1:])
    if not mask[mask.shape[0] // 2, mask.shape[1] // 2]:
        return torch.ones_like(kspace)
    # The window is faint at its rim. Maps need the detail more than they need it to be even.
    reaches = (reach + (len(kspace) > 1) for reach in centre_reach(mask))
    rows, columns = map(_bohman_window, mask.shape, reaches)
    return ifft2c(kspace * (rows[:, None] * columns).to(kspace.device))


def coarse_maps(blurred: Tensor) -> Tensor:
    """`blurred_images`, (batch, coils, H, W), over their root sum of squares."""
    # Where there is no signal, lean on the overall pattern and not on rounding errors.
    size = root_sum_of_squares(blurred)[:, None]
    overall = normalised((blurred * size).sum((2, 3), keepdim=True))
    overall = torch.where(overall.any(1, keepdim=True), overall, 1)
    return normalised(blurred + (1e-3 * size.amax((2, 3), keepdim=True) + 1e-10) * overall)


@torch.no_grad()
def smooth_phase(image: Tensor) -> Tensor:
    """The phase of complex (batch, H, W) images after a blur, at modulus 1.

    This blur does not wrap round, so unlike one in k-space it follows the phase to the edges.
    """
    height, width = image.shape[1:]
    coarse = (-(-height // _REFINING_BLUR), -(-width // _REFINING_BLUR))
    blurred = resize(torch.view_as_real(image), coarse, antialias=True)
    planes = F.interpolate(channels_first(blurred).contiguous(), (height, width), mode="bilinear")
    return torch.complex(planes[:, 0] + _FAINT, planes[:, 1]).sgn()


@torch.no_grad()
def fitted_maps(coil_images: Tensor, image: Tensor) -> Tensor:
    """The smooth maps that best take `image` (batch, H, W) to `coil_images` (batch, coils, H, W).

    As in JSENSE, this uses every acquired line, so it can be far finer than the centre alone.
    Each map is a sum of cosines, found by least squares with a penalty on bending.
    """
    (down, across), frequency = _cosines(image)
    pairs = [einsum(x, x, "i n, j n -> i j n").flatten(0, 1) for x in (down, across)]
    gram = rearrange(
        pairs[0] @ power(image) @ pairs[1].T, "b (i j) (k l) -> b (i k) (j l)",
        i=len(down), k=len(across),
    ).double()  # fmt: skip
    gram += torch.diag(_STIFFNESS * image[0].numel() * (1 + frequency.flatten() ** 2) ** 2)
    moments = _transform(coil_images * image[:, None].conj(), down, across)
    columns = rearrange(torch.view_as_real(moments), "b c i k part -> b (i k) (c part)")
    weights = torch.cholesky_solve(columns.double(), torch.linalg.cholesky_ex(gram).L).float()
    weights = rearrange(weights, "b (i k) (c part) -> b c i k part", i=len(down), part=2)
    return normalised(_transform(torch.view_as_complex(weights.contiguous()), down.T, across.T))


@torch.no_grad()
def fold_maps(coil_images: Tensor, maps: Tensor, guess: Tensor | None) -> Tensor:
    """Maps for a second layer: the strongest smooth pattern that `maps` miss, at right angles to
    them. It is one step of power iteration from `guess`. All are (batch, coils, H, W)."""

    def missed(x: Tensor) -> Tensor:
        return x - maps * (maps.conj() * x).sum(1, keepdim=True)

    rest = missed(coil_images)
    if guess is None:
        guess = principal_coils(rest[..., ::2, ::2])[1][:, 0, :, None, None].conj()
    (down, across), frequency = _cosines(rest)
    moments = _transform(rest * (guess * rest.conj()).sum(1, keepdim=True), down, across)
    blur = torch.exp(-2 * (frequency / _HARMONICS) ** 2)
    return normalised(missed(_transform(moments * blur, down.T, across.T)))


def _cosines(like: Tensor) -> tuple[list[Tensor], Tensor]:
    """Bases (harmonics, H) and (harmonics, W), and each pair's half-cycles in the image's width."""
    height, width = like.shape[-2:]
    counts = (min(_HARMONICS * height // width + 2, _MOST_HARMONICS), _HARMONICS)
    orders = [torch.arange(count, device=like.device)[:, None] for count in counts]
    bases = [
        torch.cos(math.pi * order * (torch.arange(side, device=like.device) + 0.5) / side)
        * torch.where(order > 0, 1, 0.5**0.5)
        for order, side in zip(orders, (height, width), strict=True)
    ]
    return bases, torch.hypot(orders[0] * (width / height), orders[1].T.float())


def _transform(x: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """down @ x @ across.T, for a complex x and real matrices."""
    both = torch.kron(across.T.contiguous(), torch.eye(2, device=x.device))
    planes = torch.view_as_real(x).flatten(-2)
    planes = down @ planes @ both if len(down) < down.shape[1] else down @ (planes @ both)
    return torch.view_as_complex(planes.unflatten(-1, (-1, 2)))


def centre_reach(mask: Tensor, widest: float = _WIDEST_WINDOW) -> list[int]:
    """Half the height and width of a fully sampled box about zero frequency, grown evenly."""
    sampled = mask.cpu().numpy()
    y, x = (side // 2 for side in mask.shape)
    reach, growing = [0, 0], [0, 1]
    while growing:
        for axis in tuple(growing):
            dy, dx = trial = [r + (i == axis) for i, r in enumerate(reach)]
            fits = trial[axis] <= widest * mask.shape[axis]
            if fits and sampled[y - dy : y + dy + 1, x - dx : x + dx + 1].all():
                reach = trial
            else:
                growing.remove(axis)
    return reach


def _bohman_window(side: int, reach: int) -> Tensor:
    """Its blur is never negative, so a real, positive image gets a phase of exactly zero."""
    x = (torch.arange(side) - side // 2).abs() / (reach + 1)
    return torch.where(
        x < 1, (1 - x) * torch.cos(math.pi * x) + torch.sin(math.pi * x) / math.pi, 0
    )
