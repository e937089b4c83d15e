import functools
import logging
import os
from pathlib import Path

import hypothesis
import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"

from tests.support import datasets
from tests.support.rooms import write_room
from tests.support.scenes import write_dump
from tfagents_lab.envs.painting import mypaint
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import devices

devices.configure("cpu", threads=4)  # Before any test runs an op, as the commands do.

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def all_messages(caplog):
    caplog.set_level(logging.INFO, "tfagents_lab")


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A folder of two small dumps, of 36 and 48 states."""
    folder = tmp_path_factory.mktemp("scenes")
    write_dump(folder / "hall.h5", width=3, depth=3)
    write_dump(folder / "kitchen.h5", width=4, depth=3, seed=1)
    return folder


@pytest.fixture(scope="session")
def rooms(tmp_path_factory):
    """A kitchen and a living room for each of training, validation and test, of 144 states."""
    folder = tmp_path_factory.mktemp("rooms")
    for number in (1, 21, 22, 201, 221, 222):
        write_room(folder / f"FloorPlan{number}")
    return folder


@pytest.fixture(scope="session")
def toy_flags(tmp_path_factory):
    """For a trainer on data: the flags of a small data set and a small network."""

    @functools.cache
    def flags(trainer):
        write, sizes = datasets.TOYS[trainer]
        data = write(tmp_path_factory.mktemp(trainer) / "data")
        return [f"--{name}={value}" for name, value in (sizes | {"data": data}).items()]

    return flags


@pytest.fixture
def libmypaint():
    try:
        mypaint.library()
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("The public data is not in ../shared/data.")
    return folder
