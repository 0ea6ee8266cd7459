"""A training loop that keeps only loss.item()."""

import torch
import torch.nn as nn

torch.set_num_threads(1)
model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
opt = torch.optim.SGD(model.parameters(), 0.01)
losses = []
for _ in range(4000):
    loss = nn.functional.cross_entropy(model(torch.randn(32, 64)), torch.randint(10, (32,)))
    opt.zero_grad()
    loss.backward()
    opt.step()
    losses.append(loss.item())
