"""Provides `tf.bfloat16`, the only part of TensorFlow that most data scripts use. TensorFlow also uses ml_dtypes."""

from types import SimpleNamespace

import ml_dtypes

bfloat16 = SimpleNamespace(as_numpy_dtype=ml_dtypes.bfloat16)


def __getattr__(name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(name)
    raise ModuleNotFoundError(f"No module named 'tensorflow' (the shim has only bfloat16, not {name})")
