"""Package metadata. `lower-bounds.txt` pins each bound below, and CI tests with those pins."""

from pathlib import Path

from setuptools import find_packages, setup

_PRETRAINED = ["huggingface-hub>=0.34.0", "safetensors>=0.5.0"]
_READERS = ["chardet>=7.4.3", "clevercsv>=0.8.2", "imagecodecs>=2024.9.22", "tifffile>=2024.8.30"]
_DATA = [*_READERS, *_PRETRAINED]
EXTRAS = {
    "doom": ["vizdoom>=1.3.0"],
    "plots": ["matplotlib>=3.9.0"],
    "imitation": ["minari>=0.6.0"],
    "data": _DATA,
    "pretrained": _DATA,  # `record --poses` reads a table and pictures too.
    "gym": ["gymnasium[box2d,classic-control]"],
    "atari": ["ale-py>=0.11.2", "opencv-python-headless>=4.10.0.84"],
    "mujoco": ["gymnasium[mujoco]", "mujoco>=3.11.0"],
    # From 3.12, MuJoCo's enums no longer equal NumPy's integers, which these robots rely on.
    "robotics": ["gymnasium[mujoco]", "gymnasium-robotics>=1.4.2", "mujoco>=3.11.0,<3.12"],
    "minigrid": ["minigrid>=3.3.0"],
    "text": [*_DATA, "sentencepiece>=0.2.0"],
    "medical": [*_DATA, "nibabel>=5.3.0"],
    "pose": [*_DATA, "scipy>=1.13.0"],
    "tables": [*_DATA, "openpyxl>=3.1.2", "defusedxml>=0.7.1", "pyarrow>=17.0.0"],
    "search": ["optuna>=4.0.0"],
    "wandb": ["wandb>=0.22.0"],
    "mlflow": ["mlflow-skinny>=3.4.0", "sqlalchemy>=2.0.30", "alembic>=1.13.0"],
    "teams": ["pettingzoo>=1.25.0", "mpe2>=1.2.0", "lbforaging>=2.0.0"],
}
EXTRAS["standard"] = [*EXTRAS["doom"], *EXTRAS["plots"], *EXTRAS["imitation"], *_DATA]
EXTRAS["standard"] += ["gymnasium[classic-control]"]
EXTRAS["all"] = sorted({package for packages in EXTRAS.values() for package in packages})
EXTRAS["gpu"] = ["tensorflow[and-cuda]"]  # Several GB, and so no part of `all`.
EXTRAS["test"] = ["pytest>=8.0", "pytest-xdist>=3.5", "hypothesis>=6.100", "ai-edge-litert>=1.2"]
EXTRAS["test"] += EXTRAS["all"]
EXTRAS["docs"] = ["mkdocs>=1.6,<2", "mkdocs-material>=9.5"]
EXTRAS["dev"] = [*EXTRAS["test"], *EXTRAS["docs"]]
EXTRAS["dev"] += ["ruff>=0.17,<0.18", "mypy>=2.5,<2.6", "import-linter>=2.0"]

setup(
    name="tfagents_lab",
    description="A training lab for TensorFlow 2 and Keras 3",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    version="0.2.0",
    license="MIT",
    python_requires=">=3.11",
    packages=[*find_packages(include=["tfagents_lab*"]), "tfagents_lab.flags"],
    package_dir={"tfagents_lab.flags": "flags"},
    package_data={
        "tfagents_lab": ["py.typed"],
        "tfagents_lab.envs.painting": ["*.myb"],
        "tfagents_lab.flags": ["*.cfg"],
    },
    install_requires=[
        "absl-py>=2.1.0",
        "cloudpickle>=3.0.0",
        "gymnasium>=1.1.0",
        "h5py>=3.11.0",
        "keras>=3.12.0,<3.17",  # For the private names in plumbing/private.py.
        "ml-dtypes>=0.5.1",
        "numpy>=2.0.0",
        "pillow>=10.1.0",
        "rich>=13.7.0",
        "tensorboard>=2.20.0",
        "tensorflow>=2.20.0,<2.23",  # Likewise, and for tf.lite, whose removal is announced.
    ],
    extras_require=EXTRAS,
)
