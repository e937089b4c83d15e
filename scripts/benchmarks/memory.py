"""Resident memory at each tenth of a run. Arguments go to `train`.

python -m scripts.benchmarks.memory --flagfile=navigation_dagger --steps=4e7
"""

import sys

from scripts.benchmarks import measuring

if __name__ == "__main__":
    samples = measuring.train(sys.argv[1:]).resident_megabytes
    for tenth in range(1, 11):
        peak = max(samples[(tenth - 1) * len(samples) // 10 : tenth * len(samples) // 10])
        print(f"{tenth * 10:3d}%  {peak:,.0f} MB")
