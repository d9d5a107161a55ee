"""A plain PyTorch loop on new composites: `python plain_pytorch.py FLAMES PHOTOS`."""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader

import flamesynth


def train(flames: str, photos: str, count: int = 10_000) -> list[float]:
    data = flamesynth.FireDataset(flames, photos, size=(160, 120), count=count, split="train")
    model = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 1, 1))
    optimizer, losses = torch.optim.AdamW(model.parameters(), 0.01), []
    for batch in DataLoader(data, batch_size=8, shuffle=True, num_workers=2):
        images = batch.image.permute(0, 3, 1, 2) / 255
        loss = nn.functional.binary_cross_entropy_with_logits(
            model(images)[:, 0], batch.mask.float()
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


if __name__ == "__main__":
    print(f"The last loss is {train(*sys.argv[1:3])[-1]:.3f}.")
