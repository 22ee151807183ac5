"""The scan by its definition, and a check of any scan against it."""

import torch


def recurrence(u, delta, A, B, C, D):
    """The definition, a token at a time."""
    h, outputs = 0, []
    for x, step, write, read in zip(*(t.unbind(1) for t in (u, delta, B, C)), strict=True):
        h = torch.exp(step[..., None] * A) * h + (step * x)[..., None] * write[:, None]
        outputs.append((h * read[:, None]).sum(-1))
    return torch.stack(outputs, 1) + D * u


def four_recurrences(u, delta, A, B, C, D):
    y, size = D * u, u.shape[-1] // delta.shape[-1]
    for k in range(4):
        parts = [u, delta[:, :, :, k].repeat_interleave(size, -1), B[:, :, :, k], C[:, :, :, k]]
        parts = [x.transpose(1, 2) if k % 2 else x for x in parts]
        x, step, write, read = (p.flatten(1, 2).flip([1] * (k > 1)) for p in parts)
        out = recurrence(x, step, A[k].repeat_interleave(size, 0), write, read, 0)
        out = out.flip([1] * (k > 1)).view(parts[0].shape)
        y = y + (out.transpose(1, 2) if k % 2 else out)
    return y


def arguments(batch, length, channels, state):
    delta = 10 ** torch.empty(batch, length, channels).uniform_(-3, 0.5)
    A = -torch.empty(channels, state).uniform_(0.1, 16)
    B, C = torch.randn(2, batch, length, state)
    return [torch.randn(batch, length, channels), delta, A, B, C, torch.randn(channels)]


def assert_agrees(scan, definition, inputs, device="cpu"):
    """Outputs and every gradient, to 1e-4 of their size, against float64."""
    weights, results = torch.randn(inputs[0].shape), []
    for function, kind, place in (
        (scan, torch.float32, device),
        (definition, torch.float64, "cpu"),
    ):
        leaves = [x.to(place, kind, copy=True).requires_grad_() for x in inputs]
        y = function(*leaves)
        results.append([y, *torch.autograd.grad(y, leaves, weights.to(y))])
    for found, expected in zip(*results, strict=True):
        assert (found.cpu() - expected).abs().max() <= 1e-4 * expected.abs().max()


def image_arguments(batch, height, width, heads, size, rates):
    image = (batch, height, width)
    inputs = [
        torch.randn(*image, heads * size),
        torch.rand(*image, 4, heads),
        -torch.rand(4, heads, rates),
    ]
    return [*inputs, *torch.randn(2, *image, 4, 8), torch.randn(heads * size)]
