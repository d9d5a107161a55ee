"""A refiner as a task of the training harness: one step of either GAN, and validation."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

import torch
from torch import nn

from ..datasets.sheets import contact_sheet
from ..datasets.splits import TRAIN, VALIDATION
from ..resizing import resized
from ..storage.images import write_image
from ..training.curves import Row
from ..training.harness import Update
from ..training.loading import Batch, gathered
from .model import Refiner, Stages, planes
from .networks.critics import Critic, adversarial, patch_critic, whole_critic
from .networks.monce import PatchContrast
from .samples import Samples

_REVIEWED, _SHOWN, _TILE = 64, 12, (128, 128)
_CRITIC_RATE = 0.25  # of the generators'
_BETAS = (0.8, 0.99)


class RefinementTask:
    def __init__(
        self, refiner: Refiner, samples: Samples, learning_rate: float, device: torch.device
    ) -> None:
        self.refiner, self.item, self._device = refiner, samples, device
        config, self._least_squares = refiner.config, refiner.method.least_squares
        self.critics: dict[str, Critic] = {}
        if config.local_stage:
            self.critics["local"] = patch_critic(config.critic_width)
        if config.global_stage and refiner.method.global_generator:
            self.critics["global"] = whole_critic(config.critic_width, config.global_side)
        elif config.global_stage:
            self.critics["global"] = patch_critic(config.critic_width)
        self._encoder = refiner.whole or refiner.local
        assert self._encoder
        contrasted = refiner.method.contrastive and config.monce
        self.contrast = (
            PatchContrast(self._encoder.channels, config.patches) if contrasted else None
        )
        generating = nn.ModuleList(filter(None, (refiner, self.contrast)))
        judging = nn.ModuleDict(self.critics)
        self.network = nn.ModuleList([generating, judging]).to(device)
        self.network.to(memory_format=torch.channels_last)
        self.optimizers: Sequence[torch.optim.Optimizer] = [
            torch.optim.Adam(part.parameters(), learning_rate * share, _BETAS, fused=True)
            for part, share in ((generating, 1), (judging, _CRITIC_RATE))
        ]

    def step(self, batch: Batch, update: Update) -> Mapping[str, torch.Tensor]:
        config, judged = (
            self.refiner.config,
            partial(adversarial, least_squares=self._least_squares),
        )
        given, target, mask, crop, crop_target, _, inside = map(planes, batch[:-1])
        made = self._generate(batch)
        # What lies past the picture's border is not the generator's to get right.
        local, crop_target = (torch.lerp(crop, each, inside) for each in (made.local, crop_target))
        views = {"local": (crop, crop_target, local), "global": (given, target, made.final)}

        critic_losses = {}
        for name, critic in self.critics.items():
            source, real, fake = views[name]
            verdicts = critic.judge(source.repeat(2, 1, 1, 1), torch.cat([real, fake.detach()]))
            on_real, on_fake = verdicts.chunk(2)
            critic_losses[f"{name}_critic"] = (judged(on_real, True) + judged(on_fake, False)) / 2
        update(torch.stack([*critic_losses.values()]).sum(), self.optimizers[1])

        terms = {}  # each with its weight
        for name, critic in self.critics.items():
            source, _, fake = views[name]
            weight = config.global_adversarial if name == "global" else 1
            terms[f"{name}_adversarial"] = (weight, judged(critic.judge(source, fake), True))
        if self.refiner.local:
            terms["local_l1"] = (config.l1, (local - crop_target).abs().mean())
        if self.refiner.local and config.texture:  # or a flat glow would do for a lit surface
            slopes = ((local - crop_target).diff(dim=axis).abs().mean() for axis in (2, 3))
            terms["texture"] = (config.texture, torch.stack([*slopes]).sum())
        if self.refiner.whole and config.global_l1:
            terms["global_l1"] = (config.global_l1, (made.final - target).abs().mean())
        if self.contrast and self._encoder:
            features = (self._encoder.encode(each, mask) for each in (made.final, target))
            terms["monce"] = (config.monce, self.contrast(*features))
        update(torch.stack([w * loss for w, loss in terms.values()]).sum(), self.optimizers[0])
        return critic_losses | {name: loss for name, (_, loss) in terms.items()}

    def weights(self) -> Mapping[str, torch.Tensor]:
        return {name: weight.half() for name, weight in self.refiner.state_dict().items()}

    def review(self, run: Path, final: bool) -> Row:
        """The sheet shows input, result and target: of the local region, and then whole."""
        given, target, _, crop, crop_target, _, _ = map(planes, self._reviewed[:-1])
        with torch.no_grad():
            parts = [
                self._generate(part)
                for part in zip(*(e.split(8) for e in self._reviewed), strict=True)
            ]
        local, whole = (
            torch.cat([getattr(part, name) for part in parts]) for name in ("local", "final")
        )
        columns = (crop, local, crop_target, given, whole, target)
        pixels = [
            (255 * each[:_SHOWN]).round().byte().permute(0, 2, 3, 1).cpu().numpy()
            for each in columns
        ]
        tiles = [resized(tile, _TILE) for row in zip(*pixels, strict=True) for tile in row]
        write_image(run / "samples.jpg", contact_sheet(tiles, 12))
        if not self.item.pairs.splits[VALIDATION]:
            return {}
        error, untouched = ((each - target).abs().mean().item() for each in (whole, given))
        return {"validation_l1_over_cut_paste": error / max(untouched, 1e-9)}

    def _generate(self, batch: Batch) -> Stages:
        given, _, mask, crop, _, crop_mask, _ = map(planes, batch[:-1])
        stages: Stages = self.refiner(given, mask, crop, crop_mask, batch[-1])
        return stages

    @cached_property
    def _reviewed(self) -> Batch:
        split = VALIDATION if self.item.pairs.splits[VALIDATION] else TRAIN
        batch = gathered(partial(self.item, split=split), range(_REVIEWED))
        return tuple(part.to(self._device) for part in batch)
