"""Times DAgger against the `imitation` library's, from launch to 0.95 of one expert's return.

python -m scripts.benchmarks.imitation RUN_OF_HOPPER_PPO [SEED ...]

That library needs an older Gymnasium and Stable-Baselines3. They go into a venv of their own, which
borrows PyTorch and MuJoCo from the peers', so run `scripts/benchmark` once before this.
"""

import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

from scripts.benchmarks import measuring
from tfagents_lab import api

_ENV = "Hopper-v4"  # The newest that both versions of Gymnasium have.
_PINS = ["imitation==1.0.1", "datasets<4"]
_EPISODES = 10
_MOST_LABELS = 300_000


def peer_python() -> Path:
    peers = measuring.PEERS_PYTHON.parents[1]
    venv = peers / "imitation"
    if not (done := venv / "installed").exists():
        subprocess.run([measuring.PEERS_PYTHON, "-m", "venv", venv], check=True)
        own, lent = (sysconfig.get_path("purelib", "venv", {"base": at}) for at in (venv, peers))
        Path(own, "peers.pth").write_text(lent)
        subprocess.run([venv / "bin" / "pip", "install", "--quiet", *_PINS], check=True)
        done.touch()
    return venv / "bin" / "python"


def save_expert(agent: api.Agent, path: Path) -> None:
    moments = agent.network.normalizers["observation"]
    np.savez(path, moments.mean, moments.variance, *agent.network.towers[0].get_weights())


def main() -> None:
    expert, *seeds = sys.argv[1:]
    python = peer_python()
    best = api.evaluate(expert, validation_env=_ENV, episodes=_EPISODES)["summary"]["return"]
    goal = 0.95 * best
    with tempfile.TemporaryDirectory() as scratch:
        agent = api.load(expert)
        assert isinstance(agent, api.Agent)
        save_expert(agent, arrays := Path(scratch, "expert.npz"))
        for seed in seeds or "012":
            both = [f"--env={_ENV}", f"--seed={seed}"]
            ours = ["--flagfile=hopper_dagger", f"--expert_run={expert}"]
            ours += [f"--stop_at_return={goal}", f"--validation_episodes={_EPISODES}"]
            theirs = [str(python), "-m", "scripts.benchmarks.peers.imitation_dagger"]
            theirs += [f"--expert={arrays}", f"--goal={goal}", f"--episodes={_EPISODES}"]
            runs = {
                "ours": measuring.train([*ours, *both]),
                "imitation": measuring.measure([*theirs, *both, f"--steps={_MOST_LABELS}"]),
            }
            for name, run in runs.items():
                reached = "reached" if run.seconds_to(goal) else "had not reached"
                labels = int(run.rows[-1]["step"])
                print(
                    f"seed {seed}: {name} {reached} {goal:.0f} after {run.seconds:.1f} s, with "
                    f"{labels:,} labels",
                    flush=True,
                )


if __name__ == "__main__":
    main()
