"""Prints the memory events that torch.profiler sees, and loads data in two workers."""

import torch


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return len(torch.empty(1_000_002))  # in a worker


with torch.profiler.profile(profile_memory=True) as profile:
    torch.empty(1_000_001)
print(sorted(event.cpu_memory_usage for event in profile.events() if event.cpu_memory_usage))
list(torch.utils.data.DataLoader(Samples(), num_workers=2))
