"""The uses of private names of Keras and TensorFlow, each behind one function with a test.

`setup.py` bounds both packages from above for their sake.
"""

import keras


def sublayers(layer: keras.Layer) -> list[keras.Layer]:
    """Returns the layer and all that are nested in it."""
    return layer._flatten_layers()
