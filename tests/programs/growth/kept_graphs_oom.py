"""Without no_grad, each kept output keeps its batch's graph, until memory runs out."""

import torch
import torch.nn as nn

torch.set_num_threads(1)
model = nn.Sequential(nn.Linear(16, 4096), nn.ReLU(), nn.Linear(4096, 2))
outs = []
while True:
    out = model(torch.randn(1024, 16))
    outs.append(out)
