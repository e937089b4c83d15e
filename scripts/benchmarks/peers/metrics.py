"""A peer's `metrics.csv`, so that one reader measures both sides."""

import time
from pathlib import Path


class Metrics:
    def __init__(self, run_dir: Path) -> None:
        run_dir.mkdir(parents=True, exist_ok=True)
        self._file = (run_dir / "metrics.csv").open("w")
        self._started = time.monotonic()
        print("step,seconds,task,name,value", file=self._file)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def log(self, step: int, name: str, value: float) -> None:
        print(f"{step},{self.seconds:.3f},global,{name},{value:.7g}", file=self._file, flush=True)
