"""Turns `--device` into TensorFlow devices, and runs a thread's ops on one of them."""

import contextlib
import os
from collections.abc import Iterator, Sequence

import tensorflow as tf

from tfagents_lab.errors import InputError


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def configure(request: str, threads: int) -> list[str]:
    """Sets TensorFlow up, and returns the devices. The first holds the global network."""
    gpus = tf.config.list_physical_devices("GPU")
    devices = _resolve(request, len(gpus))
    # These can be set only before a process's first op. A later run keeps the first one's.
    with contextlib.suppress(RuntimeError):
        # Workers are the unit of parallelism. One thread per op also fixes the order of sums.
        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(threads)
        if devices[0].startswith("/CPU"):
            tf.config.set_visible_devices([], "GPU")
            tf.config.set_logical_device_configuration(
                tf.config.list_physical_devices("CPU")[0],
                [tf.config.LogicalDeviceConfiguration() for _ in devices],
            )
        else:
            for gpu in gpus:
                tf.config.experimental.set_memory_growth(gpu, True)
    present = {device.name.replace("device:", "") for device in tf.config.list_logical_devices()}
    if not present.issuperset(devices):
        raise InputError(f"--device={request} needs a new process: TensorFlow is already set up.")
    return devices


@contextlib.contextmanager
def running_on(devices: Sequence[str]) -> Iterator[None]:
    """Puts this thread's ops on the first device, unless a `tf.device` inside says otherwise."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(tf.device(devices[0]))
        if list(devices) == ["/CPU:0"]:
            # Graphs then run in the calling thread, in a fixed order, with no hand-over to a pool.
            stack.enter_context(tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"))
        yield


def _resolve(request: str, gpus: int) -> list[str]:
    if request == "auto":
        request = "gpu" if gpus else "cpu"
    if request.startswith("cpu"):
        return [f"/CPU:{index}" for index in range(int(request.partition(":")[2] or 1))]
    indices = [int(name.partition(":")[2] or 0) for name in request.split(",")]
    if max(indices) >= gpus:
        raise InputError(
            f"--device={request}, but TensorFlow finds {gpus or 'no'} GPU{'s' * (gpus > 1)}. Use "
            "--device=cpu, or add --verbosity=1 to see why."
        )
    return [f"/GPU:{index}" for index in dict.fromkeys(indices)]
