"""Runs a project's host tiling on the context that a unit test describes through its repository's faker.

The faker is CANN's helper around OpTilingContextBuilder. The headers in include/ call the functions declared here.
"""

import ctypes
import itertools
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ascendsim.acl.declarations import internal_function
from ascendsim.acl.session import Session
from ascendsim.chips import Chip
from ascendsim.host_api.datatypes import FORMAT_NAMES, DataType
from ascendsim.projects.arguments import resolve_attribute_value
from ascendsim.projects.definitions import TensorParameter
from ascendsim.projects.host_code.contexts import (
    NativeTensor,
    NativeTiling,
    OperatorCall,
    TensorDescriptor,
    TensorLists,
    read_native_shape,
)
from ascendsim.projects.host_code.host_library import HostError, HostLibrary
from ascendsim.projects.host_code.services import ToolkitServices
from ascendsim.runtime.kernel_output import read_c_string
from ascendsim.support.errors import InputError

GRAPH_SUCCESS = 0
GRAPH_FAILED = 0xFFFFFFFF
_CHIP_FIELDS_BY_PLATFORM_KEY = {
    "ai_core_cnt": ("cube_cores", "vector_cores"),
    "cube_core_cnt": ("cube_cores",),
    "vector_core_cnt": ("vector_cores",),
    "ub_size": ("ub_bytes",),
    "l1_size": ("l1_bytes",),
    "l2_size": ("l2_bytes",),
    "l0_a_size": ("l0a_bytes",),
    "l0_b_size": ("l0b_bytes",),
    "l0_c_size": ("l0c_bytes",),
}


def _read_tensor(address: int) -> TensorDescriptor:
    descriptor = NativeTensor.from_address(address)
    shape = read_native_shape(descriptor.origin)
    storage_shape = read_native_shape(descriptor.storage)
    format_name = FORMAT_NAMES[descriptor.storage_format]
    return TensorDescriptor(DataType(descriptor.dtype), shape, descriptor.address, format_name, storage_shape)


def _group_tensors(parameters: Sequence[TensorParameter], addresses: list[int], counts: list[int]) -> TensorLists:
    """Return `counts[i]` tensors from `addresses` for parameter i, and none for a parameter without a count."""
    tensors = map(_read_tensor, addresses)
    return [
        list(itertools.islice(tensors, counts[index] if index < len(counts) else 0)) for index in range(len(parameters))
    ]


class _TilingContextStub:
    """The values that a test has passed to its OpTilingContextBuilder, and the output of the last tiling."""

    def __init__(self, host: HostLibrary) -> None:
        self._host = host
        self.reset()

    def reset(self) -> None:
        self.values_by_key = defaultdict[str, list[Any]](list)
        self.chip_overrides: dict[str, Any] = {}
        self.tiling_output = NativeTiling()

    def _get_last_value(self, key: str, default: Any) -> Any:
        values = self.values_by_key[key]
        return values[-1] if values else default

    def run_tiling(self, chip: Chip) -> None:
        """Call the operator's tiling function on `chip` with the test's overrides, and set `tiling_output`."""
        if feature := self._get_last_value("unsupported", ""):
            raise InputError(f"the test passes {feature} to its tiling function, which is not supported")
        operator = self._get_last_value("operator", "")
        definition = self._host.get_definition(operator, chip)
        inputs = _group_tensors(
            definition.inputs, self._get_last_value("inputs", []), self._get_last_value("input_counts", [])
        )
        outputs = _group_tensors(
            definition.outputs, self._get_last_value("outputs", []), self._get_last_value("output_counts", [])
        )
        attributes = {
            attribute.name: resolve_attribute_value(attribute, value)
            for attribute, value in itertools.zip_longest(definition.attributes, self.values_by_key["attribute"])
            if attribute
        }
        call = OperatorCall(inputs, outputs, attributes)
        compile_info = self._get_last_value("compile_info", 0)
        tiling = self._host.run_tiling(operator, call, replace(chip, **self.chip_overrides), compile_info)
        self._tiling_data = ctypes.create_string_buffer(tiling.data)  # `tiling_output` points into this buffer
        size_bytes = len(tiling.data)
        address = ctypes.addressof(self._tiling_data)
        self.tiling_output = NativeTiling(
            size_bytes, size_bytes, address, tiling.key, tiling.blocks, tiling.needs_atomic, workspace_count=1
        )
        self.tiling_output.workspaces[0] = tiling.workspace_size


def register_host_functions(host: HostLibrary, chip: Chip) -> None:
    """Declare the functions that the faker calls, for the rest of this process, with the tiling functions of `host`."""
    stub = _TilingContextStub(host)
    services = ToolkitServices(chip)

    @internal_function("void FakerReset()")
    def reset_context(session: Session) -> None:
        stub.reset()

    @internal_function("void FakerRecordValue(const char* key, const char* json)")
    def record_value(session: Session, key: int, value: int) -> None:
        stub.values_by_key[read_c_string(key)].append(json.loads(read_c_string(value)))

    @internal_function("void FakerSetsResource(const char* key, const char* value)")
    def set_platform_value(session: Session, key: int, value: int) -> None:
        for name in _CHIP_FIELDS_BY_PLATFORM_KEY.get(read_c_string(key), ()):
            stub.chip_overrides[name] = int(read_c_string(value))

    @internal_function("bool FakerHasOperator(const char* name)")
    def has_operator(session: Session, name: int) -> bool:
        return read_c_string(name) in host.operator_names

    @internal_function("graphStatus FakerRunTiling()")
    def run_tiling(session: Session) -> int:
        try:
            stub.run_tiling(chip)
        except HostError as error:
            session.print_once(str(error))
            return GRAPH_FAILED
        return GRAPH_SUCCESS

    @internal_function("Choices* choices()")
    def get_tiling_output(session: Session) -> int:
        return ctypes.addressof(stub.tiling_output)

    @internal_function("char* quoted(char* text)")
    def quote_string(session: Session, text: int) -> int:
        return services.quote_string(text)

    @internal_function("char* real(double* value)")
    def format_double(session: Session, address: int) -> int:
        return services.format_double(address)

    @internal_function("int64_t encode(char* declared, void* values, int count)")
    def encode_tiling_key(session: Session, declaration: int, values: int, count: int) -> int:
        return services.encode_tiling_key(declaration, values, count)
