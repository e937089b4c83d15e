"""Turns `--device` into TensorFlow devices, and runs a thread's ops on one of them."""

import contextlib
import contextvars
import dataclasses
import logging
import os
import resource
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf

from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

CPU = "/CPU:0"
_DRIVER = Path("/dev/nvidiactl")
_REMEDY = 'Run `pip install ".[gpu]"` in the checkout, or add --verbosity=1 to see why.'
# A running graph holds one of TensorFlow's threads for each function nested in it.
_POOL_PER_THREAD = 4
_SMALLEST_POOL = 16

SERIAL = contextvars.ContextVar("serial", default=False)  # Set by `executor`.
IN_USE = contextvars.ContextVar[tuple[str, ...]]("devices", default=())  # Set by a `Placement`.


@dataclasses.dataclass(frozen=True)
class Placement:
    """The devices that a run uses, and how its graphs are executed on them."""

    devices: tuple[str, ...]  # The first holds the global network.
    serial: bool  # Each graph runs on one thread, op by op in a fixed order.

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Puts this thread's ops on the first device, unless an inner `tf.device` moves them."""
        before = IN_USE.set(self.devices)
        try:
            with tf.device(self.devices[0]), executor(self.serial):
                yield
        finally:
            IN_USE.reset(before)

    def of_worker(self, index: int) -> str:
        return self.devices[index % len(self.devices)]


@contextlib.contextmanager
def executor(serial: bool) -> Iterator[None]:
    """Sets how this thread's graphs are traced and run."""
    before = SERIAL.set(serial)
    try:
        with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR" if serial else None):
            yield
    finally:
        SERIAL.reset(before)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_memory() -> int:
    """Returns the machine's bytes, or fewer under a container's, a job's or `ulimit`'s limit."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += {resource.getrlimit(resource.RLIMIT_AS)[0]} - {resource.RLIM_INFINITY}
    groups = Path("/proc/self/cgroup")
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controller, group = line.split(":", 2)  # Version 2 of cgroups names no controller.
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for level in (Path(group), *Path(group).parents):
            with contextlib.suppress(OSError, ValueError):  # No limit is set there.
                limits.append(int(Path(f"/sys/fs/cgroup/{controller}{level}", name).read_text()))
    return min(limits)


def free_memory() -> int:
    """Returns the bytes that this process can still take."""
    try:
        pages = Path("/proc/self/statm").read_text().split()[:2]
    except OSError:  # Only Linux has it.
        return usable_memory()
    mapped, resident = (int(count) * os.sysconf("SC_PAGE_SIZE") for count in pages)
    room = [usable_memory() - resident]
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        room.append(limit - mapped)  # `ulimit -v` also counts what is mapped and never touched.
    return max(0, min(room))


def configure(request: str, threads: int, op_threads: int = 1) -> Placement:
    """Sets TensorFlow up for `threads` threads that each run one graph at a time."""
    pool_size = max(_SMALLEST_POOL, _POOL_PER_THREAD * threads)
    gpus = tf.config.list_physical_devices("GPU")
    devices = _resolve(request, len(gpus))
    # Recent cards would round the products of float32 to 10 bits. `--precision` is for that.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    # These can be set only before a process's first op. A later run keeps the first one's.
    with contextlib.suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(op_threads or usable_cores())
        tf.config.threading.set_inter_op_parallelism_threads(pool_size)
        if devices[0].startswith("/CPU"):
            tf.config.set_visible_devices([], "GPU")
            tf.config.set_logical_device_configuration(
                tf.config.list_physical_devices("CPU")[0],
                [tf.config.LogicalDeviceConfiguration() for _ in devices],
            )
        else:
            for gpu in gpus:
                tf.config.experimental.set_memory_growth(gpu, True)
    present = {"/" + each.name.split("device:")[1] for each in tf.config.list_logical_devices()}
    if not present.issuperset(devices):
        raise InputError(f"--device={request} needs a new process: TensorFlow is already set up.")
    # In a smaller pool, serial graphs would wait for each other's threads for ever.
    roomy = tf.config.threading.get_inter_op_parallelism_threads() >= pool_size
    return Placement(tuple(devices), serial=roomy and devices == [CPU])


def _machine_has_gpu() -> bool:
    """Says whether NVIDIA's driver is loaded, and the user has not hidden its cards."""
    return _DRIVER.exists() and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")


def _resolve(request: str, gpus: int) -> list[str]:
    if request == "auto":
        request = "gpu" if gpus else "cpu"
        if not gpus and _machine_has_gpu():
            _log.warning("TensorFlow cannot use this machine's GPU, so it is idle. %s", _REMEDY)
    if request.startswith("cpu"):
        return [f"/CPU:{index}" for index in range(int(request.partition(":")[2] or 1))]
    indices = [int(name.partition(":")[2] or 0) for name in request.split(",")]
    if max(indices) >= gpus:
        raise InputError(
            f"--device={request}, but TensorFlow finds {gpus or 'no'} GPU{'s' * (gpus > 1)}. "
            + (_REMEDY if not gpus and _machine_has_gpu() else "Use --device=cpu, or another GPU.")
        )
    return [f"/GPU:{index}" for index in dict.fromkeys(indices)]
