"""Inside's cards and networks: ours, and the papers' designs."""

import inspect
import re

import numpy as np
import pytest
import torch
from views import tried, uploaded, view

import hifi.network
import m3sr.network
from freqlab.lessons import passes
from freqlab.lessons.cards import card
from freqlab.tabs.inside.common import networks
from freqlab.tabs.served import MRI, SPECTRAL
from hifi.acquisition import Sampling, acquire
from hifi.network.blocks import HiFiMambaBlock
from hifi.volume import Volume

MRI_PARTS = ("low", "high", "guidance", "refined", "scanned", "output")
SPECTRAL_PARTS = ("spatial", "frequency", "spectral", "output")


@pytest.mark.parametrize(
    ("problem", "preset", "unit", "parts", "others"),
    [
        (hifi, "shipped", "group8.unit1", MRI_PARTS, ["estimate"]),
        (hifi, "p2", "group6.unit2", MRI_PARTS, ["estimate"]),
        (m3sr, "shipped", "block3", SPECTRAL_PARTS, []),
        (m3sr, "paper", "block5", SPECTRAL_PARTS, []),
    ],
)
def test_the_cards_account_for_every_parameter(problem, preset, unit, parts, others):
    network = problem.network.build(problem.network.PRESETS[preset])
    block = passes.unit_of(network, unit)
    cards = {name: card(network, block, name) for name in ("network", "input", *parts, *others)}
    assert cards["network"].parameters == sum(x.numel() for x in network.parameters())
    assert cards["input"].parameters == sum(cards[name].parameters for name in parts) > 0
    assert ("ours" in cards["network"].title) == (preset == "shipped")
    assert f"{type(network).__name__}.forward" in cards["network"].code
    for each in cards.values():
        assert len(re.findall(r"\.(?: |$)", each.does)) == 2, each.does
        assert all([each.equations, each.paper, each.code])


def test_a_cards_code_and_shapes_are_the_real_ones(slices):
    shown = view("inside/part", acquisition=uploaded(slices[0]), part="scanned").data["card"]
    code = "".join(text for _, text in shown["code"]["HiFiMambaBlock.forward"])
    assert code.split() == inspect.getsource(HiFiMambaBlock.forward).split()
    assert shown["gives"] == [["Low stream, scanned", "20 × 24 × 32"]]


@pytest.mark.parametrize("name", networks(MRI))
def test_every_mri_network_can_be_looked_into(name, slices):
    config = MRI.network(name).config
    last = f"group{config.groups}.unit{config.units}"
    settings = {"acquisition": uploaded(slices[0]), "mri_network": name, "unit": last}
    shown = view("inside/part", part="network", **settings).viewers["part"]["result"].values
    acquired = acquire(Volume(np.float32(slices[:1, None])), 0, Sampling())
    np.testing.assert_allclose(shown, np.abs(acquired.image(method=name)), atol=1)
    assert [*view("inside/groups", **settings).text.values()] == [MRI[name].caveat or ""]
    assert view("inside/mri_influence", **settings).viewers["mri_influence"]["whole"].values.any()


@pytest.mark.parametrize("name", networks(SPECTRAL))
def test_every_spectral_network_can_be_looked_into(name, cube):
    settings = {"scene": uploaded(cube), "spectral_network": name, "block": 3}
    _, (_, shape) = view("inside/branch", branch="output", **settings).data["card"]["takes"][:2]
    assert shape.endswith(f"× {4 * SPECTRAL.network(name).config.width}")
    assert "per-pixel" not in networks(SPECTRAL)
    maps = view("inside/spectral_influence", **settings).viewers["spectral_influence"]
    assert np.ptp(maps["scan"].values) > 3


def test_recomputing_blocks_leaves_the_gradient_as_it_is(photo):
    network, rgb = (
        m3sr.load().network.requires_grad_(False),
        torch.tensor(photo / 255).float()[None],
    )
    _, frugal = passes.spectral_influence(network, rgb, frozenset(), "block1", (0.5, 0.5))
    np.testing.assert_allclose(frugal, passes.influence(network, rgb, (0.5, 0.5)), atol=1e-6)


def test_inside_shows_what_its_buttons_promise(head):
    panels = view("inside/streams", **tried("Find the edges")).viewers["streams"]
    corners = [panels[f"{name} spectrum"].values[:16, :16].mean() for name in ("low", "high")]
    assert corners[1] > corners[0] + 0.5
    slope = np.hypot(*np.gradient(head[::2, ::2]))
    assert np.corrcoef(panels["delta"].values.ravel(), slope.ravel())[0, 1] > 0.4
    scores = view("inside/mri_silenced", **tried("Silence the high stream")).viewers["mri_silenced"]
    whole, silenced = (float(scores[x].caption.split()[0]) for x in ("whole", "silenced"))
    assert silenced < whole - 3
