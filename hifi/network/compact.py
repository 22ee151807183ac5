"""HiFi-Mamba: groups of Mamba units, each followed by data consistency."""

from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from freqcore.checkpoint import Network
from freqcore.layers import Linear, Trace, patchify, record, unpatchify
from hifi.network.blocks import MambaUnit
from hifi.network.config import Config
from hifi.physics.fourier import acquired_part
from hifi.physics.measurement import Measurement, refined_phase

# Corrections are far smaller than the image. These bring both to about unit size as features.
_CORRECTION_GAIN, _CHANGE_GAIN, _NOISE_GAIN = 0.25, 20.0, 10.0
_GROUPS_PER_PHASE = 2


class Embedding(nn.Module):
    """Real planes, (batch, H, W, planes), to one token for each patch."""

    def __init__(self, config: Config, planes: int) -> None:
        super().__init__()
        self.patch = config.patch
        self.project = Linear(planes * config.patch**2, config.width)
        # A norm would hide each patch's brightness, which a correction has to scale with.
        self.norm = nn.Identity() if config.carry_image else nn.LayerNorm(config.width)

    def forward(self, planes: Tensor) -> Tensor:
        return self.norm(self.project(patchify(planes, self.patch)))


class Readout(nn.Module):
    """Tokens to a complex image, (batch, H, W)."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.patch = config.patch
        self.project = Linear(config.width, 2 * config.patch**2)

    def forward(self, features: Tensor, size: torch.Size) -> Tensor:
        planes = unpatchify(self.project(features).float(), self.patch)
        return torch.view_as_complex(planes[:, : size[-2], : size[-1]].contiguous())


class HiFiMamba(Network):
    name = "hifi-mamba"
    config_type = Config

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        groups = range(config.groups)
        self.groups = nn.ModuleList(
            nn.ModuleList(MambaUnit(config) for _ in range(config.units)) for _ in groups
        )
        if config.carry_image:
            self.embeddings = nn.ModuleList(Embedding(config, 6) for _ in groups)
            self.readouts = nn.ModuleList(Readout(config) for _ in groups)
            self.log_distrust = nn.Parameter(torch.zeros(config.groups))
            with torch.no_grad():  # Start as zero-filling.
                for parameter in self.readouts.parameters():
                    parameter.mul_(0.05)
        else:
            self.embeddings = nn.ModuleList(Embedding(config, 2) for _ in range(config.groups + 1))
            self.readouts = nn.ModuleList(Readout(config) for _ in range(config.groups + 1))
            self.norm = nn.LayerNorm(config.width)

    def forward(
        self, scan: Measurement, trace: Trace | None = None, silence: Collection[str] = ()
    ) -> Tensor:
        """Reconstruct complex (batch, H, W) images, on the scale of the original k-space.

        Args:
            scan: What was acquired.
            trace: Receives "groupG.estimate" and, under "groupG.unitU.", each unit's features.
            silence: Parts to switch off: "guidance", the "low" or "high" stream's share of each
                unit's output, or data "consistency".
        """
        if not self.config.remove_phase:
            scan = scan._replace(phase=torch.ones_like(scan.phase))
        run = self._carrying_image if self.config.carry_image else self._as_published
        return run(scan, trace, silence) * scan.scale

    def _as_published(
        self, scan: Measurement, trace: Trace | None, silence: Collection[str]
    ) -> Tensor:
        """Only features pass from group to group; each reads a whole image out of them."""
        phase = scan.phase

        def consistent_image(index: int, features: Tensor) -> Tensor:
            image = self.readouts[index](features, phase.shape) * phase
            return image if "consistency" in silence else image + scan.disagreement(image)

        features = self.embeddings[0](torch.view_as_real(scan.zero_filled * phase.conj()))
        for index in range(self.config.groups):
            features = self._run_group(index, features, trace, silence)
            image = consistent_image(index, features)
            record(trace, f"group{index + 1}", {"estimate": image * scan.scale})
            planes = F.silu(torch.view_as_real(image * phase.conj()))
            features = features + self.embeddings[index + 1](planes)
        return consistent_image(-1, self.norm(features))

    def _carrying_image(
        self, scan: Measurement, trace: Trace | None, silence: Collection[str]
    ) -> Tensor:
        """The image travels beside the features, and each group corrects it."""
        phase, refines = scan.phase, self.config.remove_phase and self.config.refine_phase
        noise = _NOISE_GAIN * scan.noise
        # The share of the disagreement that each group repairs: all of it, when there is no noise.
        trust = 1 / (1 + self.log_distrust.exp().view(-1, 1, 1, 1) * noise**2)
        image, change, features = (
            scan.zero_filled,
            torch.zeros_like(phase),
            phase.real.new_zeros(()),
        )
        for index in range(self.config.groups):
            if refines and index and index % _GROUPS_PER_PHASE == 0:
                phase = refined_phase(image, phase)
            unphase = phase.conj().resolve_conj()
            upright, changed = image * unphase, change * unphase
            # If the image is real once its phase is out, its imaginary part is aliasing, and
            # tells what the mirror images of the acquired samples hold.
            mirrored = (acquired_part(1j * upright.imag * phase, scan.mask) * unphase).real
            small = (_CHANGE_GAIN * x for x in (changed.real, changed.imag, mirrored))
            planes = torch.stack(
                [upright.real, upright.imag, *small, noise.expand(image.shape)], -1
            )
            features = self._run_group(
                index, features + self.embeddings[index](planes), trace, silence
            )
            image = image + _CORRECTION_GAIN * self.readouts[index](features, phase.shape) * phase
            if "consistency" not in silence:
                change = scan.disagreement(image)
                image = image + trust[index] * change
            record(trace, f"group{index + 1}", {"estimate": image * scan.scale})
        return image

    def _run_group(
        self, index: int, features: Tensor, trace: Trace | None, silence: Collection[str]
    ) -> Tensor:
        for number, unit in enumerate(self.groups[index].children(), 1):
            features, inside = unit(features, silence)
            if trace is not None:
                inside["delta"] = F.softplus(inside["delta"])
                record(trace, f"group{index + 1}.unit{number}", inside)
        return features
