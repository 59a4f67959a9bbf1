"""Implements the toolkit's logging, platform and shape helpers for host code."""

import ctypes
import json
import logging
import math
import os
import sys
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ascendsim.chips import Chip
from ascendsim.findings import read_source_line
from ascendsim.host_api.datatypes import DataType
from ascendsim.host_api.exported_functions import Shape
from ascendsim.projects import tiling_keys
from ascendsim.projects.host_code.contexts import NativeTensor, make_native_shape, read_native_shape
from ascendsim.projects.host_code.host_calls import HostCallHandler, host_call
from ascendsim.projects.host_code.platform_resources import INTRINSIC_DTYPES, describe_chip
from ascendsim.runtime.kernel_output import read_c_string
from ascendsim.support.errors import InputError

_LOGGER = logging.getLogger("ascendsim.host")
_LOGGER.addHandler(logging.NullHandler())
_LOGGING_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR)  # indexed by the toolkit's level
_SINGLE_ELEMENT_SHAPE = make_native_shape([1])


def _get_logging_level(toolkit_level: int) -> int:
    return _LOGGING_LEVELS[toolkit_level] if 0 <= toolkit_level < len(_LOGGING_LEVELS) else logging.INFO


def _write_shape(address: int, sizes: Sequence[int]) -> None:
    """Overwrite the gert::Shape at `address`."""
    ctypes.memmove(address, ctypes.byref(make_native_shape(sizes)), ctypes.sizeof(Shape))


def _read_strings(address: int, count: int) -> list[str]:
    """Read an array of `count` C strings."""
    pointers = (ctypes.c_uint64 * count).from_address(address) if count else ()
    return [read_c_string(pointer) if pointer else "" for pointer in pointers]


class ToolkitServices(HostCallHandler):
    """The toolkit functions for `chip`. A returned address is valid for the lifetime of this object."""

    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self.errors: dict[str, str] = {}  # for each message that explains a failure, the location that logged it
        self.output = ""  # from printf
        self._buffers: list[Any] = []

    def _store_string(self, text: str) -> int:
        """Return the address of a C string with `text`."""
        self._buffers.append(ctypes.create_string_buffer(text.encode()))
        return ctypes.addressof(self._buffers[-1])

    def _store_pairs(self, pairs: Iterable[tuple[str, str]]) -> int:
        """Return the address of an array of pairs of C strings, which ends with a pair of null pointers."""
        addresses = [self._store_string(text) for pair in pairs for text in pair]
        self._buffers.append((ctypes.c_uint64 * (len(addresses) + 2))(*addresses))
        return ctypes.addressof(self._buffers[-1])

    def _record_failure(self, message: str) -> bool:
        """Record `message`, and return False, which C++ also reads as a null pointer."""
        self.errors[message] = ""
        return False

    @host_call("quoted")
    def quote_string(self, text: int) -> int:
        """Format the C string `text` as JSON."""
        return self._store_string(json.dumps(read_c_string(text) if text else ""))

    @host_call("real")
    def format_double(self, address: int) -> int:
        """Format the double at `address` as JSON."""
        return self._store_string(json.dumps(ctypes.c_double.from_address(address).value))

    @host_call("logs")
    def is_log_enabled(self, toolkit_level: int) -> bool:
        """Check whether to format a message. Warnings and errors always are, since they may explain a failure."""
        level = _get_logging_level(toolkit_level)
        return level >= logging.WARNING or _LOGGER.isEnabledFor(level)

    @host_call("log")
    def log_message(self, toolkit_level: int, file: int, line: int, text: int) -> None:
        """Log `text`, and record it if it is a warning or an error that no earlier message contains."""
        level = _get_logging_level(toolkit_level)
        location = f"{os.path.normpath(read_c_string(file))}:{line}: " if file else ""
        message = read_c_string(text).strip()
        if file and not message:  # some host code passes the message as the operator's name
            message = read_source_line(read_c_string(file), line)
        _LOGGER.log(level, "%s%s", location, message)
        if level >= logging.WARNING and not any(message in earlier for earlier in self.errors):
            self.errors[message] = location

    @host_call("printed")
    def append_output(self, text: int) -> None:
        self.output += read_c_string(text)

    def flush_output(self) -> None:
        sys.stdout.write(self.output)

    @host_call("resource")
    def get_resource(self, label: int, key: int) -> int:
        """Return the value of `key` in the platform section `label`, or null if it is not modeled."""
        section = describe_chip(self.chip).get(read_c_string(label), {})
        if read_c_string(key) not in section:
            return self._record_failure(
                f"ascendsim does not model the platform resource {read_c_string(label)}.{read_c_string(key)}"
            )
        return self._store_string(str(section[read_c_string(key)]))

    @host_call("list_resources")
    def list_resources(self, label: int) -> int:
        """Return the (key, value) pairs of the platform section `label`, or null if it is not modeled."""
        if (section := describe_chip(self.chip).get(read_c_string(label))) is None:
            return self._record_failure(f"ascendsim does not model the platform resources {read_c_string(label)}")
        return self._store_pairs((key, str(value)) for key, value in section.items())

    @host_call("list_intrinsic_dtypes")
    def list_intrinsic_dtypes(self) -> int:
        """Return an (instruction, type) pair for each type of each instruction in INTRINSIC_DTYPES."""
        return self._store_pairs((name, dtype) for name, dtypes in INTRINSIC_DTYPES.items() for dtype in dtypes)

    @host_call("reject_call")
    def reject_call(self, function: int) -> None:
        """Fail the call into host code, which reached the toolkit function named `function`."""
        raise InputError(f"host code calls {read_c_string(function)}, which ascendsim does not model")

    @host_call("reject_other_chip")
    def reject_other_chip(self, message: int) -> None:
        """Fail the call into host code, which reached the trap that has `message`."""
        raise InputError(f"host code calls code that is for another chip: {read_c_string(message)}")

    @host_call("report_error_code")
    def report_error_code(self, code: int, keys: int, key_count: int, values: int, value_count: int) -> None:
        """Record a predefined error, unless a logged message already has all of its `values`."""
        names = _read_strings(keys, key_count)
        texts = _read_strings(values, value_count)
        if not any(all(text in message for text in texts) for message in self.errors):
            fields = (f"{name}={text}" for name, text in zip(names, texts, strict=False))
            self._record_failure(f"error {read_c_string(code)}: {', '.join(fields)}")

    @host_call("hash_bytes")
    def hash_bytes(self, address: int, size_bytes: int, seed: int) -> int:
        """Hash the key of a tiling cache. The value differs from the toolkit's, and no tiling result depends on it."""
        return zlib.crc32(ctypes.string_at(address, size_bytes), seed)

    @host_call("is_valid_axis")
    def is_valid_axis(self, rank: int, axis: int) -> bool:
        """Check that `axis`, which may count from the end, is within `rank`. A scalar has only axis 0."""
        return axis == 0 or -rank <= axis < rank

    @host_call("promote_scalar_shape")
    def promote_scalar_shape(self, address: int) -> int:
        """Return the address of the shape [1] if the shape at `address` has rank 0, and else `address`."""
        return address if Shape.from_address(address).count else ctypes.addressof(_SINGLE_ELEMENT_SHAPE)

    @host_call("encode")
    def encode_tiling_key(self, declarations: int, values: int, count: int) -> int:
        """Implement GET_TPL_TILING_KEY. `declarations` is the text of ASCENDC_TPL_ARGS_DECL."""
        parameters = tiling_keys.parse_declarations(read_c_string(declarations))
        return tiling_keys.encode_key(parameters, (ctypes.c_uint64 * count).from_address(values)[:])

    @host_call("integers")
    def convert_tensor_to_shape(self, address: int, result: int) -> bool:
        """Write the values of the integer tensor at `address` to the shape at `result`."""
        tensor = NativeTensor.from_address(address) if address else None
        if not tensor or not (dtype := DataType(tensor.dtype)).is_integer_type:
            return self._record_failure("an input whose values are needed is missing, or does not have an integer type")
        size_bytes = math.prod(read_native_shape(tensor.storage)) * dtype.bits // 8
        _write_shape(result, np.frombuffer(ctypes.string_at(tensor.address, size_bytes), dtype.numpy).tolist())
        return True

    @host_call("broadcast")
    def broadcast_shapes(self, pointers: int, count: int, result: int) -> bool:
        """Broadcast the `count` shapes whose addresses are at `pointers`, into the shape at `result`."""
        addresses = (ctypes.c_uint64 * count).from_address(pointers)
        shapes = [read_native_shape(Shape.from_address(address)) for address in addresses]
        try:
            _write_shape(result, np.broadcast_shapes(*shapes))
        except ValueError:
            return self._record_failure(f"the shapes {' and '.join(map(str, shapes))} do not broadcast")
        return True

    @host_call("reduce")
    def reduce_shape(self, address: int, axes_address: int, axis_count: int, keep_dims: int, result: int) -> bool:
        """Reduce the shape at `address` into the shape at `result`. If `axis_count` is 0, all axes are reduced."""
        shape = read_native_shape(Shape.from_address(address))
        rank = max(len(shape), 1)
        axes = (ctypes.c_int64 * axis_count).from_address(axes_address)[:] if axis_count else range(rank)
        if any(not -rank <= axis < rank for axis in axes):
            return self._record_failure(f"the axes of the shape {shape} must be in [{-rank}, {rank}), got {axes}")
        reduced = {axis % rank for axis in axes}
        sizes = [1 if axis in reduced else size for axis, size in enumerate(shape) if keep_dims or axis not in reduced]
        _write_shape(result, sizes)
        return True
