import pytest

from tests.support.probe import ProbeSettings
from tfagents_lab.runtime import training


@pytest.fixture
def run_dir(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def train(run_dir):
    """Trains the probe in this process. A round of its two workers is 20 steps."""
    defaults = {"run_dir": run_dir, "steps": 200, "workers": 2, "deterministic": True}
    return lambda **flags: training.train(ProbeSettings(**defaults | flags))
