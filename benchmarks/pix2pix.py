"""A plain pix2pix (Isola and others, 2017), as the baseline for the refiners.

A U-Net paints the whole picture anew from the cut-paste input, under a PatchGAN and an L1 loss.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from synth_backend.compose.dice import Dice
from synth_backend.datasets.splits import TRAIN
from synth_backend.pairs.store import PairSet
from synth_backend.refine.model import planes
from synth_backend.refine.networks.critics import adversarial, patch_critic
from synth_backend.resizing import resized
from synth_backend.training.budget import Budget
from synth_backend.training.device import choose_device
from synth_backend.training.harness import Plan, Run, RunRecord, fit
from synth_backend.training.weights import WEIGHTS_FILE, read_tensors

SIDE, WIDTHS, L1 = 256, (16, 32, 64, 128, 128, 128), 100


class Level(nn.Module):
    def __init__(self, outside, widths):
        super().__init__()
        self.down = nn.Sequential(nn.Conv2d(outside, widths[0], 4, 2, 1), nn.LeakyReLU(0.2))
        self.inner = Level(widths[0], widths[1:]) if widths[1:] else None
        self.up = nn.ConvTranspose2d(widths[0] * (2 if self.inner else 1), outside, 4, 2, 1)

    def forward(self, x):
        x = self.down(x)
        return self.up(torch.cat([x, self.inner(x).relu()], dim=1) if self.inner else x)


@dataclass
class Pairs:
    pairs: PairSet

    def __call__(self, index):
        dice = Dice(index)
        pair, step = dice.pick(self.pairs.splits[TRAIN]), dice.pick((1, -1))
        return tuple(
            resized(pair.picture(p), (SIDE, SIDE))[:, ::step] for p in ("inputs", "targets")
        )


class Pix2Pix:
    def __init__(self, pairs):
        torch.manual_seed(0)
        self.generator, self.critic, self.item = Level(3, WIDTHS), patch_critic(8), Pairs(pairs)
        self.network = nn.ModuleList([self.generator, self.critic]).to(
            memory_format=torch.channels_last
        )
        self.optimizers = [
            torch.optim.Adam(n.parameters(), 5e-4, (0.5, 0.999)) for n in self.network
        ]

    def paint(self, given):
        return (self.generator(2 * given - 1).float().tanh() + 1) / 2

    def step(self, batch, update):
        given, target = map(planes, batch)
        made = self.paint(given)
        verdicts = ((self.critic.judge(given, p), p is target) for p in (target, made.detach()))
        update(sum(adversarial(*verdict, False) for verdict in verdicts) / 2, self.optimizers[1])
        l1 = (made - target).abs().mean()
        update(
            adversarial(self.critic.judge(given, made), True, False) + L1 * l1, self.optimizers[0]
        )
        return {"l1": l1}

    def review(self, run, final):
        return {}

    def weights(self):
        return self.generator.state_dict()

    def __call__(self, image, mask):
        with torch.no_grad():
            made = self.paint(planes(torch.tensor(resized(image, (SIDE, SIDE)))[None]))
        pixels = (255 * made[0]).round().byte().permute(1, 2, 0).numpy()
        return resized(np.ascontiguousarray(pixels), image.shape[1::-1])


def trained_pix2pix(pairs: Path, out: Path, minutes: float) -> Pix2Pix:
    task, plan = Pix2Pix(PairSet.open([pairs])), Plan(Budget(minutes=minutes), 2, 5e-4, 0)
    fit(task, plan, Run(out, RunRecord({}, {}, "none")), choose_device("cpu"))
    task.generator.load_state_dict(read_tensors(out / WEIGHTS_FILE)[0])
    return task
