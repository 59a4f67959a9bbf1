import numpy as np
import tensorflow as tf

x = np.random.uniform(-1, 1, 64).astype(tf.bfloat16.as_numpy_dtype).astype(np.float32)
x.tofile("input.bin")
(x + 2 * np.bool8(True)).astype(np.float32).tofile("golden.bin")
