import pytest

from tests.support.probe import ProbeSettings
from tfagents_lab.runtime import training
from tfagents_lab.runtime.logs import plot


@pytest.fixture
def run_dir(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def train(run_dir):
    """Trains the probe in this process. A round of its two workers is 20 steps."""
    defaults = {"run_dir": run_dir, "steps": 200, "workers": 2, "deterministic": True}
    return lambda **flags: training.train(ProbeSettings(**defaults | flags))


@pytest.fixture
def no_plot(monkeypatch):
    """Drawing the plot takes longer than a probe's whole run."""
    monkeypatch.setattr(plot, "draw_scores", lambda *_: None)
