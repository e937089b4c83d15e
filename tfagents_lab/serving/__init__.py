"""The models that `export` writes. Import this package before Keras loads a `model.keras`."""

import importlib
import pkgutil

from tfagents_lab import networks
from tfagents_lab.serving import images, model, own, policy

__all__ = ["images", "model", "own", "policy"]

for _module in pkgutil.iter_modules(networks.__path__):  # Each registers its layers.
    importlib.import_module(f"{networks.__name__}.{_module.name}")
