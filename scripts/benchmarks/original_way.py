"""DAgger as the original ran it: one environment per thread, one compiled call per step.

The network, features and optimizer are those of `navigation_dagger`. Nothing is logged, validated
or saved. Prints steps per second: python -m scripts.benchmarks.original_way THREADS SECONDS
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import tensorflow as tf

from tfagents_lab.config import commands
from tfagents_lab.envs.navigation.tensor_env import NavigationEnv
from tfagents_lab.losses.imitation import cross_entropy
from tfagents_lab.runtime import devices, loading
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.trainers.dagger import Dagger
from tfagents_lab.worlds.navigation import NavigationWorld

_STEPS_PER_UPDATE = 5
_WARM_UP_SECONDS = 1


def measure(threads: int, seconds: float) -> float:
    placement = devices.configure("cpu", threads)
    trainer = loading.build(commands.for_train(["--flagfile=navigation_dagger"]))
    assert isinstance(trainer, Dagger)
    assert isinstance(trainer.world, NavigationWorld)
    atlas = trainer.world.atlas
    network = trainer.network
    updater = trainer.updater
    assert isinstance(trainer.world.env, NavigationEnv)
    features = trainer.world.env.features
    goals = [atlas.state(target) for target in atlas.targets]

    def logits(scene: int, pairs: tf.Tensor) -> tf.Tensor:
        """A thread runs its own scene's head alone."""
        both = network.embed(tf.gather(features, tf.reshape(pairs, [-1])))
        fused = network.fuse(tf.reshape(both, [-1, 2 * network.width]))
        return network.policy[scene](network.hidden[scene](fused))

    def learn(scene: int, pairs: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(cross_entropy(logits(scene, pairs), labels))
        return updater.apply(tape.gradient(loss, updater.weights), tf.constant(7e-4))

    def work(index: int) -> float:
        random = np.random.default_rng(index)
        goal = goals[index % len(goals)]
        act, update = (Compiled(partial(each, atlas.scene_of[goal])) for each in (logits, learn))
        state = goal
        ends = list[float]()
        with placement.entered():
            while not ends or ends[-1] - ends[0] < _WARM_UP_SECONDS + seconds:
                pairs = np.empty((_STEPS_PER_UPDATE, 2), np.int32)
                for step in range(_STEPS_PER_UPDATE):
                    if state == goal:
                        choice = random.integers(atlas.start_count[goal])
                        state = atlas.starts[atlas.first_row[goal] + choice]
                    pairs[step] = state, goal
                    scores = act(tf.constant(pairs[step : step + 1])).numpy()[0]
                    state = atlas.successors[state, np.argmax(scores + random.gumbel(size=4))]
                labels = atlas.policy[atlas.pair(pairs[:, 1], pairs[:, 0])]
                update(tf.constant(pairs), tf.constant(labels))
                ends.append(time.monotonic())
        timed = [end for end in ends if end > ends[0] + _WARM_UP_SECONDS]
        return _STEPS_PER_UPDATE * (len(timed) - 1) / (timed[-1] - timed[0])

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(work, range(threads)))


if __name__ == "__main__":
    print(measure(int(sys.argv[1]), float(sys.argv[2])))
