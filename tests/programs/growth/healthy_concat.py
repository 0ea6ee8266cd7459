"""Reads chunks, joins them, and sums up."""

import io

import numpy as np
import pandas as pd

csv = pd.DataFrame(np.random.rand(30_000, 8)).to_csv(index=False)
parts = [pd.read_csv(io.StringIO(csv)) for _ in range(80)]
df = pd.concat(parts)
del parts
print(df.mean().sum())
