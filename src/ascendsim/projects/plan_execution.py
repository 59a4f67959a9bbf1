"""Launches the kernel of a `LaunchPlan`: builds its arguments, workspace and tiling data in device memory."""

import ctypes
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ascendsim.projects.arrays import Array
from ascendsim.projects.host_code.contexts import TILING_CAPACITY_BYTES, OperatorCall, TensorDescriptor, TensorLists
from ascendsim.projects.launch_plan import LaunchPlan
from ascendsim.runtime import memory
from ascendsim.runtime.device import Device
from ascendsim.runtime.kernel import LaunchResult
from ascendsim.runtime.memory import SYSTEM_WORKSPACE_BYTES
from ascendsim.runtime.simulator import get_simulator
from ascendsim.support.rounding import ceil_div

_DEVICE_ALIGNMENT_BYTES = 512
_WORD_BYTES = 8
_SCALAR_SHAPE_WORD = 0xFFFFFFFF  # replaces the sizes of a tensor of rank 0 in a tensor list
# For an output with OutputShapeDependOnCompute, a kernel writes a word with the rank, and up to eight sizes.
_COMPUTED_SHAPE_WORD_COUNT = 9
_RANK_MASK = 0xF


def _encode_tensor_list(tensors: Sequence[TensorDescriptor]) -> Array:
    """Encode what ListTensorDesc reads: the offset of the addresses, each tensor's shape, and the addresses.

    A shape starts with a word that has the rank in its low half. The high half has the tensor count for the first
    tensor, and the index for the others.
    """
    shape_words = []
    for index, tensor in enumerate(tensors):
        high_half = index or len(tensors)
        shape_words.append(high_half << 32 | len(tensor.physical_shape))
        shape_words += tensor.physical_shape or [_SCALAR_SHAPE_WORD]
    address_offset = _WORD_BYTES * (1 + len(shape_words))
    return np.array([address_offset, *shape_words, *(tensor.address for tensor in tensors)], np.uint64)


def _decode_computed_shape(words: Array) -> tuple[int, ...]:
    rank = int(words[0]) & _RANK_MASK
    return tuple(map(int, words[1 : 1 + rank]))


def _find_region(regions: Sequence[memory.Region], address: int) -> memory.Region | None:
    return next((region for region in regions if 0 <= address - region.start < max(region.allocation.size, 1)), None)


def _fill_initial_values(plan: LaunchPlan, outputs: TensorLists, regions: Sequence[memory.Region]) -> None:
    """Fill each of the `outputs` that has an InitValue."""
    for tensor_type, tensors in zip(plan.combination.outputs, outputs, strict=True):
        if not (element := tensor_type.initial_value):
            continue
        for tensor in tensors:
            ctypes.memmove(tensor.address, element * ceil_div(tensor.nbytes, len(element)), tensor.nbytes)
            if region := _find_region(regions, tensor.address):
                region.mark_initialized(tensor.address, tensor.nbytes)


def _allocate_workspace(size_bytes: int) -> memory.Region:
    """Allocate at least the system workspace, so that the kernel's pointer past it is never inside another tensor."""
    name = "`workspace`"
    if size_bytes < SYSTEM_WORKSPACE_BYTES:
        name += f" (tiling requests {size_bytes} B, without the system's {SYSTEM_WORKSPACE_BYTES >> 20} MiB)"
    return memory.allocate_region(max(size_bytes, SYSTEM_WORKSPACE_BYTES), name, SYSTEM_WORKSPACE_BYTES)


def _map_tiling_data(data: bytes) -> memory.Region:
    """Copy `data` to a padded buffer, since the kernel copies a whole struct even if the host saved fewer bytes."""
    pages = memory.map_zero_pages(TILING_CAPACITY_BYTES)
    ctypes.memmove(pages, data, len(data))
    return memory.map_host_memory(ctypes.addressof(pages), len(data), True, "`tiling`", pages)


def execute_plan(
    plan: LaunchPlan, call: OperatorCall, regions: Sequence[memory.Region], device: Device, workspace: int | None = None
) -> tuple[LaunchResult, list[tuple[int, ...]]]:
    """Launch the kernel on the tensors of `call`, which are in `regions`.

    `workspace` is the address of the workspace; by default one is allocated. Return the launch result, and the shape of
    each output that has OutputShapeDependOnCompute.
    """
    definition = plan.definition
    if plan.variant is None:
        return LaunchResult(definition.name, 0), []
    all_regions = list(regions)
    addresses = []

    def pass_region(region: memory.Region) -> None:
        all_regions.append(region)
        addresses.append(region.start)

    parameters = (*definition.inputs, *definition.outputs)
    for parameter, tensors in zip(parameters, (*call.inputs, *call.outputs), strict=True):
        if parameter.dynamic:
            pass_region(memory.map_array(_encode_tensor_list(tensors), f"the list `{parameter.name}`"))
        else:
            addresses.append(tensors[0].address if tensors else 0)
    computed_outputs = [output for output in definition.outputs if output.shape_from_kernel]
    computed_shapes = np.zeros((len(computed_outputs), _COMPUTED_SHAPE_WORD_COUNT), np.uint64)
    if computed_outputs:
        pass_region(memory.map_array(computed_shapes, "the outputs' shapes"))
    if workspace is None:
        pass_region(_allocate_workspace(plan.tiling.workspace_size))
    else:
        addresses.append(workspace)
    pass_region(_map_tiling_data(plan.tiling.data))

    if plan.tiling.needs_atomic:  # InitValue has no effect without SetNeedAtomic
        _fill_initial_values(plan, call.outputs, all_regions)
    if not plan.variant.auto_sync:
        device = replace(device, auto_sync=False)
    arguments = (ctypes.c_uint64 * len(addresses))(*addresses)
    result = get_simulator().launch(plan.variant.capture_kernel(arguments), plan.tiling.blocks, all_regions, device)
    return result, [_decode_computed_shape(words) for words in computed_shapes]


def _align_region(region: memory.Region) -> memory.Region:
    """Return `region` if it is aligned like device memory, and else an aligned copy."""
    size_bytes = region.allocation.size
    if not size_bytes or region.start % _DEVICE_ALIGNMENT_BYTES == 0:
        return region
    pages = memory.map_zero_pages(size_bytes)
    ctypes.memmove(pages, region.start, size_bytes)
    return memory.map_host_memory(
        ctypes.addressof(pages), size_bytes, bool(region.allocation.writable), region.name, pages
    )


def execute_plan_on_arrays(
    plan: LaunchPlan, call: OperatorCall, regions: Sequence[memory.Region], device: Device
) -> tuple[LaunchResult, list[tuple[int, ...]]]:
    """Call `execute_plan` for `regions` that map arrays.

    Arrays are less aligned than device memory, so a kernel that casts an address to an integer runs on aligned copies.
    """
    if not (plan.variant and plan.variant.reads_addresses):
        return execute_plan(plan, call, regions, device)
    aligned_regions = {region: _align_region(region) for region in memory.merge_overlapping_regions(list(regions))}

    def relocate_tensor(tensor: TensorDescriptor) -> TensorDescriptor:
        if not (region := _find_region(list(aligned_regions), tensor.address)):
            return tensor
        return replace(tensor, address=aligned_regions[region].start + tensor.address - region.start)

    inputs = [list(map(relocate_tensor, tensors)) for tensors in call.inputs]
    outputs = [list(map(relocate_tensor, tensors)) for tensors in call.outputs]
    result = execute_plan(plan, replace(call, inputs=inputs, outputs=outputs), list(aligned_regions.values()), device)
    for region, aligned in aligned_regions.items():
        if aligned is not region and region.allocation.writable:
            ctypes.memmove(region.start, aligned.start, region.allocation.size)
    return result
