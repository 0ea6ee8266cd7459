"""Trains the same small model again and again until a line of input, and counts other results."""

import select
import sys

import torch


def train():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1))
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(10):
        optimizer.zero_grad()
        loss = model(torch.randn(128, 64)).square().mean()
        loss.backward()
        optimizer.step()
    return loss.item()


expected = train()
print("ready", flush=True)
faults = 0
while not select.select([sys.stdin], [], [], 0)[0]:
    faults += train() != expected
print(faults)
