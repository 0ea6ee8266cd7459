"""The data of copy_on_write.py in one array, which the workers do not copy."""

import time

import numpy as np
import torch

FOLDER = "/data/imagenet/train/n0144076/some_long_folder"


class DS(torch.utils.data.Dataset):
    def __init__(self):
        self.paths = np.full(3_000_000, f"{FOLDER}/img_{0:012}.jpeg".encode())

    def __len__(self):
        return 1500

    def __getitem__(self, i):
        return sum(len(self.paths[j]) for j in range(i * 2000, i * 2000 + 2000))


it = iter(torch.utils.data.DataLoader(DS(), batch_size=2, shuffle=True, num_workers=3))
for _ in it:
    time.sleep(0.012)
