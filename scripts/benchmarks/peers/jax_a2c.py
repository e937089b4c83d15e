"""A2C on gymnax's CartPole, with a twentieth of the run in each call of one compiled scan."""

import argparse
import itertools
import os
from pathlib import Path
from typing import Any

import gymnax
import jax
import jax.numpy as jnp
import optax

from scripts.benchmarks.peers.metrics import Metrics

_CALLS = 20
_DISCOUNT = 0.99


def make_tower(key: jax.Array, outputs: int, gain: float) -> list[Any]:
    shapes = itertools.pairwise([4, 64, 64, outputs])
    gains = [2**0.5, 2**0.5, gain]
    return [
        (jax.nn.initializers.orthogonal(scale)(part, shape), jnp.zeros(shape[1]))
        for part, shape, scale in zip(jax.random.split(key, 3), shapes, gains, strict=True)
    ]


def run_tower(layers: list[Any], features: jax.Array) -> jax.Array:
    for kernel, bias in layers[:-1]:
        features = jnp.tanh(features @ kernel + bias)
    return features @ layers[-1][0] + layers[-1][1]


def loss(weights: Any, record: Any, last: jax.Array) -> jax.Array:
    observations, actions, rewards, ended = record
    flat = observations.reshape(-1, 4)

    def back(later: jax.Array, step: Any) -> tuple[jax.Array, jax.Array]:
        total = step[0] + _DISCOUNT * later * (1 - step[1])
        return total, total

    bootstrap = jax.lax.stop_gradient(run_tower(weights["critic"], last)[:, 0])
    returns = jax.lax.scan(back, bootstrap, (rewards, ended), reverse=True)[1].ravel()
    advantages = returns - run_tower(weights["critic"], flat)[:, 0]
    surprise = optax.softmax_cross_entropy_with_integer_labels(
        run_tower(weights["actor"], flat), actions.ravel()
    )
    return jnp.mean(surprise * jax.lax.stop_gradient(advantages) + 0.5 * advantages**2)


def train(envs: int, rollout_steps: int, steps: int, run_dir: Path) -> None:
    env, physics = gymnax.make("CartPole-v1")
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), optax.rmsprop(7e-4, 0.99, 1e-5))

    def update(carry: Any, key: jax.Array) -> tuple[Any, jax.Array]:
        weights, slots, world = carry

        def act(world: Any, key: jax.Array) -> tuple[Any, Any]:
            (observation, state) = world
            keys = jax.random.split(key, envs + 1)
            action = jax.random.categorical(keys[0], run_tower(weights["actor"], observation))
            step = jax.vmap(env.step, (0, 0, 0, None))(keys[1:], state, action, physics)
            return step[:2], (observation, action, step[2], step[3] | step[4])

        world, record = jax.lax.scan(act, world, jax.random.split(key, rollout_steps))
        changes, slots = optimizer.update(jax.grad(loss)(weights, record, world[0]), slots)
        return (optax.apply_updates(weights, changes), slots, world), record[3].sum()

    updates = steps // (_CALLS * envs * rollout_steps)
    many = jax.jit(lambda carry, key: jax.lax.scan(update, carry, jax.random.split(key, updates)))
    actor, critic, first, *keys = jax.random.split(jax.random.key(0), _CALLS + 3)
    weights = {"actor": make_tower(actor, 2, 0.01), "critic": make_tower(critic, 1, 1.0)}
    world = jax.vmap(env.reset, (0, None))(jax.random.split(first, envs), physics)
    carry = (weights, optimizer.init(weights), world)
    metrics = Metrics(run_dir)
    per_call = updates * envs * rollout_steps
    for call, key in enumerate(keys, start=1):
        carry, episodes = many(carry, key)
        metrics.log(call * per_call, "Episode Return", per_call / max(1, int(episodes.sum())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("envs", "rollout_steps", "steps", "threads"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--run_dir", type=Path, required=True)
    flags = parser.parse_args()
    # XLA sizes its thread pools by the cores that it may use, when it first runs.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: flags.threads])
    train(flags.envs, flags.rollout_steps, flags.steps, flags.run_dir)


if __name__ == "__main__":
    main()
