"""A user's own model, whose inputs and outputs may be any nests, with a name for each leaf."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import tensorflow as tf

from tfagents_lab.plumbing import layouts
from tfagents_lab.serving.model import Served, Tensors


@keras.saving.register_keras_serializable(package="tfagents_lab")
class ServedOwn(Served):
    @classmethod
    def of(
        cls, model: keras.Model, layout: Any, batch: Any, shapes: Mapping[str, Sequence[int | None]]
    ) -> Self:
        """Serves a model that takes this `batch`, whose leaves have these names and `shapes`.

        Where the model declares its inputs, their types count, and so do the axes they leave open.
        """
        model.compiled = False  # Or else its file would need the code of its loss.
        leaves = layouts.by_name(layout, batch)
        signature = {name: (list(shapes[name]), x.dtype.name) for name, x in leaves.items()}
        for name, declared in _declared_inputs(model, layout).items():
            shape, kind = signature[name]
            if len(declared.shape) == len(shape) + 1:
                shape = [own and seen for own, seen in zip(declared.shape[1:], shape, strict=True)]
            signature[name] = shape, kind if kind == "string" else declared.dtype
        outputs = model(batch, training=False)
        names = getattr(model, "output_names", None) or ()
        has_names = isinstance(outputs, tuple | list) and len(outputs) == len(set(names)) == len(
            names
        )
        facts = {
            "inputs": layout,
            "outputs": list(names) if has_names else layouts.leaf_names(outputs, "outputs"),
            "example": {name: leaf.shape.as_list() for name, leaf in leaves.items()},
        }
        return cls(model, signature, facts)

    @property
    def input_layout(self) -> Any:
        return self.facts["inputs"]

    @property
    def output_layout(self) -> Any:
        return self.facts["outputs"]

    def example(self) -> Tensors:
        shapes = self.facts["example"]
        return {name: tf.zeros(shapes[name], spec.dtype) for name, spec in self.specs.items()}

    def serve(self, inputs: Tensors) -> Tensors:
        outputs = self.network(layouts.from_names(self.input_layout, inputs), training=False)
        return layouts.by_name(self.output_layout, outputs)


def _declared_inputs(model: keras.Model, layout: Any) -> dict[str, keras.KerasTensor]:
    """Returns the `keras.Input` of each leaf, or nothing if the model has none that plainly fit."""
    declared = getattr(model, "inputs", None) or []
    if isinstance(layout, str):
        return {layout: declared[0]} if len(declared) == 1 else {}
    for nest in (getattr(model, "input", None), {each.name: each for each in declared}):
        try:
            return layouts.by_name(layout, nest)
        except ValueError:
            continue
    return {}
