"""GetTiling of the Matmul tiling classes."""

import ctypes

from ascendsim.chips import Chip
from ascendsim.host_api.exported_functions import ExportTable, HostApiError
from ascendsim.tiling import host_classes
from ascendsim.tiling.rules import TilingError

EXPORTS = ExportTable("ascendsim::matmul")


@EXPORTS.export_as("bool GetTiling(uint64_t notes, TCubeTiling& tiling)")
def _compute_tiling(chip: Chip, notes: int, tiling: ctypes.Structure) -> bool:
    """Replay the calls that a C++ tiling object recorded on its Python equivalent, and store the result in `tiling`.

    `notes` is the address of the recording: a line with the class name, and then a line for each call, with the method
    name and its integer arguments.
    """
    (class_name,), *calls = map(str.split, ctypes.string_at(notes).decode().splitlines())
    request = getattr(host_classes, class_name)(chip)
    try:
        for method_name, *arguments in calls:
            getattr(request, method_name)(*map(int, arguments))
        packed = bytes(request.compute_tiling())
    except TilingError as error:
        raise HostApiError(f"failed: {error}") from None
    ctypes.memmove(ctypes.addressof(tiling), packed, len(packed))
    return True
