"""A training loop of your own on `CropDataset`. This network learns which 8 px cells hold a target's centre.

python examples/own_loop.py cache/demo
"""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader

import yolomg

CROP, CELL = 64, 8


def main(cache: str, epochs: int = 5, workers: int = 2) -> list[float]:
    crops = yolomg.CropDataset(cache, split="train", crop=CROP, seed=0)
    loader = DataLoader(crops, batch_size=8, shuffle=True, num_workers=workers, collate_fn=yolomg.collate)
    network = nn.Sequential(nn.Conv2d(4, 16, CELL, CELL), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 1, 3, padding=1))
    optimizer, history = torch.optim.AdamW(network.parameters(), 0.01), []

    for epoch in range(epochs):
        crops.set_epoch(epoch)
        losses = []
        for batch in loader:
            inputs = torch.cat([batch["frame"], batch["motion"].unsqueeze(3)], 3).permute(0, 3, 1, 2) / 255
            logits = network(inputs)[:, 0]
            wanted = torch.zeros_like(logits)
            for image, boxes in enumerate(batch["boxes"]):
                columns, rows = ((boxes[:, :2] + boxes[:, 2:]) / 2 / CELL).long().T
                wanted[image, rows, columns] = 1
            loss = nn.functional.binary_cross_entropy_with_logits(logits, wanted)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        history.append(sum(losses) / len(losses))
        print(f"epoch {epoch}: loss {history[-1]:.4f}")
    return history


if __name__ == "__main__":
    main(sys.argv[1])
