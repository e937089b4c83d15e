import logging
import os
import signal
from pathlib import Path

import hypothesis
import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"

from tests.support.small import Small
from tfagents_lab.envs.painting import mypaint
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import devices

devices.configure("cpu", threads=4)  # Before any test runs an op, as the commands do.

# Under nohup, the commands would inherit an ignored hang-up. They do not inherit a handler.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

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
def small(tmp_path_factory):
    return Small(tmp_path_factory.mktemp("small"))


@pytest.fixture(scope="session")
def scenes(small):
    """A folder of two small dumps, of 36 and 48 states."""
    return small.scenes


@pytest.fixture(scope="session")
def rooms(small):
    """A kitchen and a living room for each of training, validation and test, of 144 states."""
    return small.rooms


@pytest.fixture(scope="session")
def toy_flags(small):
    """For a trainer on data: the flags of a small data set and a small network."""
    return small.toy_flags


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
