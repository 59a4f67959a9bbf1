"""Helpers that call one high-level API on NumPy arrays, from a Python kernel with auto-sync disabled."""

import numpy as np

import ascendsim
from ascendsim import asc
from ascendsim.runtime import memory
from ascendsim.support.rounding import round_up


def collect_findings(function, *arguments, scratch_bytes=None, **keywords):
    """Call `function` in a kernel, and return the findings.

    Each array argument becomes a separate UB tensor, which is copied back to the array afterward. `scratch_bytes` is
    the size of the `temp_buffer` argument, which is omitted by default.
    """
    arrays = {id(value): value for value in (*arguments, *keywords.values()) if isinstance(value, np.ndarray)}
    padded = {key: np.zeros(round_up(array.nbytes, 32), np.uint8) for key, array in arrays.items()}
    for key, array in arrays.items():
        padded[key][: array.nbytes] = array.ravel().view(np.uint8)
    regions = {key: memory.map_array(array, "an array") for key, array in padded.items()}

    def kernel():
        pipe = asc.TPipe()
        tensors = {}

        def allocate_tensor(size_bytes):
            buffer = asc.TBuf(asc.TPosition.VECCALC)
            pipe.init_buffer(buffer, size_bytes)
            return buffer.get(asc.uint8)

        def convert_argument(value):
            return tensors[id(value)].reinterpret_cast(asc.DataType(value.dtype)) if id(value) in arrays else value

        for key, array in padded.items():
            tensors[key] = allocate_tensor(array.size)
            asc.data_copy(tensors[key], asc.GlobalTensor(asc.GlobalAddress(regions[key].start)), array.size)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        converted_keywords = {name: convert_argument(value) for name, value in keywords.items()}
        if scratch_bytes is not None:
            converted_keywords["temp_buffer"] = allocate_tensor(scratch_bytes)
        function(*map(convert_argument, arguments), **converted_keywords)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        for key, array in padded.items():
            asc.data_copy(asc.GlobalTensor(asc.GlobalAddress(regions[key].start)), tensors[key], array.size)

    findings = asc.launch(kernel, 1, (), list(regions.values()), ascendsim.Device(auto_sync=False)).findings
    for key, array in arrays.items():
        array[...] = padded[key][: array.nbytes].view(array.dtype).reshape(array.shape)
    return findings


def call_api(function, *arguments, **keywords):
    """Call `function` like `collect_findings`, assert that there are none, and return the first argument (`dst`)."""
    findings = collect_findings(function, *arguments, **keywords)
    assert not findings, [finding.message for finding in findings]
    return arguments[0]


def make_uniform(shape, dtype=np.float32, low=-3, high=3, seed=0):
    """Return a reproducible array of uniformly distributed values."""
    return np.random.default_rng(seed).uniform(low, high, shape).astype(dtype)


def assert_close(actual, expected, rtol=None, atol=None):
    """Compare arrays. The default tolerances allow a few rounding errors in the type of `actual`."""
    default = {2: 1e-2 if actual.dtype.name == "bfloat16" else 2e-3, 4: 1e-5}[actual.itemsize]
    np.testing.assert_allclose(actual.astype(float), expected, rtol or default, default if atol is None else atol)
