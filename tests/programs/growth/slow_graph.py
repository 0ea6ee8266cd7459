"""Adding up losses after backward() keeps the small nodes of every graph."""

import torch
import torch.nn as nn

torch.set_num_threads(1)
model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
opt = torch.optim.SGD(model.parameters(), 0.01)
total_loss = 0
for _ in range(4000):
    x, y = torch.randn(32, 64), torch.randint(10, (32,))
    loss = nn.functional.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
    total_loss += loss
