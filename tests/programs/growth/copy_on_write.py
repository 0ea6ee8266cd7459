"""Forked workers copy the pages of a list of strings, by changing their reference counts."""

import time

import torch

FOLDER = "/data/imagenet/train/n0144076/some_long_folder"


class DS(torch.utils.data.Dataset):
    def __init__(self):
        self.paths = [f"{FOLDER}/img_{i:012}.jpeg" for i in range(3_000_000)]

    def __len__(self):
        return 1500

    def __getitem__(self, i):
        return sum(len(self.paths[j]) for j in range(i * 2000, i * 2000 + 2000))


it = iter(torch.utils.data.DataLoader(DS(), batch_size=2, shuffle=True, num_workers=3))
for _ in it:
    time.sleep(0.012)
