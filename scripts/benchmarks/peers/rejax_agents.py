"""Rejax's PPO or DQN on gymnax's CartPole, with a twentieth of the run in each compiled call."""

import argparse
import math
import os
from pathlib import Path
from typing import Any

import jax
import rejax
from gymnax.environments.classic_control import CartPole

from scripts.benchmarks.peers.metrics import Metrics

_CALLS = 20


class CartPoleWithOneFlag(CartPole):
    """Rejax expects the older gymnax, whose step does not tell a time limit from an end."""

    def step(self, *arguments: Any) -> tuple[Any, ...]:
        observation, state, reward, terminated, truncated, info = super().step(*arguments)
        return observation, state, reward, terminated | truncated, info


def make_agent(name: str, envs: int, rollout_steps: int, steps: int) -> tuple[Any, int]:
    """Returns the agent, and the steps of one of its iterations. Both have 64 x 64 units."""
    common = {"env": CartPoleWithOneFlag(), "num_envs": envs, "total_timesteps": steps}
    if name == "ppo":
        agent = rejax.PPO.create(
            agent_kwargs={"activation": "tanh"},
            num_steps=rollout_steps,
            num_minibatches=envs * rollout_steps // 256,
            num_epochs=4,
            learning_rate=1e-3,
            max_grad_norm=0.5,
            ent_coef=0.0,
            **common,
        )
        return agent, envs * rollout_steps
    agent = rejax.DQN.create(
        agent_kwargs={"activation": "relu"},
        num_epochs=envs // 8,
        batch_size=64,
        fill_buffer=1000,
        buffer_size=100_000,
        learning_rate=1e-3,
        max_grad_norm=10,
        ddqn=False,
        target_update_freq=800,
        polyak=0.0,
        exploration_fraction=30_000 / steps,
        **common,
    )
    return agent, envs


def train(name: str, envs: int, rollout_steps: int, steps: int, run_dir: Path) -> None:
    agent, size = make_agent(name, envs, rollout_steps, steps)
    count = steps // (_CALLS * size)
    many = jax.jit(
        lambda state: jax.lax.fori_loop(0, count, lambda _, s: agent.train_iteration(s), state)
    )
    state = agent.init_state(jax.random.key(0))
    metrics = Metrics(run_dir)
    for call in range(1, _CALLS + 1):
        state = jax.block_until_ready(many(state))
        metrics.log(call * count * size, "Episode Return", math.nan)  # It counts no episodes.
    _, returns = agent.eval_callback(agent, state, jax.random.key(1))
    metrics.add_final_return(float(returns.mean()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent", choices=("ppo", "dqn"))
    for name in ("envs", "rollout_steps", "steps", "threads"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--run_dir", type=Path, required=True)
    flags = parser.parse_args()
    # XLA sizes its thread pools by the cores that it may use, when it first runs.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: flags.threads])
    train(flags.agent, flags.envs, flags.rollout_steps, flags.steps, flags.run_dir)


if __name__ == "__main__":
    main()
