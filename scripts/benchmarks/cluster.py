"""Measures a cluster on this machine, whose processes have one core each.

python -m scripts.benchmarks.cluster pace [FLAG ...]   Pong PPO in one process, and in two.
python -m scripts.benchmarks.cluster exchange          The time of each network's all-reduce.
"""

import functools
import os
import statistics
import subprocess
import sys
import timeit
from collections.abc import Sequence

import numpy as np

from scripts import local_cluster
from scripts.benchmarks import measuring
from tfagents_lab.plumbing import children

_PONG = ["--flagfile=pong_ppo", "--steps=20480", "--validate_every=0", "--minibatch_shards=1"]
# The trainable parameters of each, as `train` announces them.
_PARAMETERS = {"cartpole_ppo": 9155, "spread_dop": 27_013, "navigation_dagger": 30_096}
_PARAMETERS |= {"cartpole_dqn": 67_586, "mnist_spiral": 109_411, "grounding_dagger": 122_115}
_PARAMETERS |= {"nuclei_segmenter": 277_354, "object_navigation_transformer": 172_103}
_PARAMETERS |= {"fashion_gan": 856_609, "banking_text": 342_413, "mouse_pose": 418_226}
_PARAMETERS |= {"fashion_judge": 700_490, "pong_ppo": 1_687_719}
_PARAMETERS |= {"banking_text_pretrained": 11_151_949}


def pace(flags: Sequence[str]) -> None:
    cores = sorted(os.sched_getaffinity(0))
    rates = []
    for size in (1, 2):
        os.sched_setaffinity(0, cores[:size])
        launch = [sys.executable, local_cluster.__file__, str(size), *_PONG, *flags]
        rates.append(measuring.measure([*launch, "--verbosity=-1"]).steps_per_second)
        print(f"{size} process(es): {rates[-1]:.0f} steps/s, ratio {rates[-1] / rates[0]:.2f}")


def exchange() -> None:
    command = [sys.executable, "-m", "scripts.benchmarks.cluster", "member"]
    with local_cluster.private_addresses(2) as addresses:
        for member in [subprocess.Popen([*command, str(rank), *addresses]) for rank in range(2)]:
            member.wait()


def member(rank: int, addresses: tuple[str, ...]) -> None:
    os.sched_setaffinity(0, children.cores_of(rank, len(addresses)))
    import tensorflow as tf

    from tfagents_lab.runtime import devices
    from tfagents_lab.runtime.compiled import Compiled
    from tfagents_lab.runtime.distributed import cluster

    peers = cluster.join(cluster.ClusterConfig(addresses, rank), 60.0)
    with devices.configure("cpu", 1).entered():
        for name, count in {"one number": 1, **_PARAMETERS}.items():
            gradient = [tf.constant(np.ones(count, "float32"))]
            mean = functools.partial(Compiled(peers.mean), gradient)
            seconds = statistics.median(timeit.repeat(mean, number=1, repeat=31))
            if not rank:
                print(f"{name}: {4 * count / 1e6:.3g} MB, {1000 * seconds:.2f} ms", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["pace", *flags]:
            pace(flags)
        case ["exchange"]:
            exchange()
        case ["member", rank, *addresses]:
            member(int(rank), tuple(addresses))
        case _:
            sys.exit(__doc__)
