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
        self._last = f"{step},{self.seconds:.3f}"
        print(f"{self._last},global,{name},{value:.7g}", file=self._file, flush=True)

    def add_final_return(self, value: float) -> None:
        """Logs a return that was scored after the last step, and so takes no part in the pace."""
        print(f"{self._last},global,Episode Return,{value:.7g}", file=self._file, flush=True)
