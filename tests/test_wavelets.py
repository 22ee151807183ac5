import numpy as np
import pytest
import torch
from pytorch_wavelets import DWTForward, DWTInverse
from torch.testing import assert_close

from freqcore import InputError, haar, inverse_haar
from freqcore.subbands import FAMILIES, analyse, synthesise
from freqcore.wavelets import haar_ll

SIZES = [(8, 8), (7, 9), (6, 3), (2, 2)]


@pytest.mark.parametrize("size", SIZES)
def test_haar_matches_pytorch_wavelets(size):
    x = torch.randn(2, *size, 3)
    low, (details,) = DWTForward(1, "haar", "symmetric")(x.permute(0, 3, 1, 2))
    expected = torch.cat([low[:, :, None], details], 2).permute(0, 3, 4, 2, 1)
    assert_close(haar(x), expected)
    assert_close(haar_ll(x), expected[:, :, :, 0])


def test_inverse_matches_pytorch_wavelets():
    subbands = torch.randn(2, 4, 5, 4, 3)
    theirs = subbands.permute(0, 4, 3, 1, 2)
    expected = DWTInverse("haar", "symmetric")((theirs[:, :, 0], [theirs[:, :, 1:]]))
    assert_close(inverse_haar(subbands), expected.permute(0, 2, 3, 1))


@pytest.mark.parametrize("size", [*SIZES, (1, 1)])
def test_haar_is_undone_exactly(size):
    x = torch.randn(2, *size, 3)
    assert_close(inverse_haar(haar(x), size), x)


@pytest.mark.parametrize("family", FAMILIES)
def test_subbands_rebuild_an_odd_image_and_share_out_its_energy(family, rng):
    odd, even = rng.random((61, 75)), rng.random((64, 64))
    np.testing.assert_allclose(
        synthesise(analyse(odd, family, 3), family, odd.shape), odd, atol=1e-9
    )
    bands = analyse(even, family, 3)
    assert bands.energy_shares()[0] == pytest.approx(
        (bands.approximation**2).sum() / (even**2).sum()
    )


def test_levels_are_limited_by_the_size(rng):
    assert len(analyse(rng.random((16, 40)), "db4", 3).details) == 1
    with pytest.raises(InputError, match="too small"):
        analyse(rng.random((5, 5)), "db4", 1)
