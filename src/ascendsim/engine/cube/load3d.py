"""Load3D (im2col): each window of a convolution becomes a row of the matrix in L0A or L0B.

The feature map consists of channel planes of 32-byte pixels. The matrix has a column of data blocks for each plane
and filter tap. With a 1 x 1 filter that is the NZ layout, so kernels also use Load3D to load and transpose matrices.
"""

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.engine.checker.reports import report_fatal
from ascendsim.engine.checker.shadow_memory import begin_passes, end_passes, get_pass_offset
from ascendsim.engine.checker.spans import repeat_span, set_run
from ascendsim.engine.checker.vector_clock import begin_instruction
from ascendsim.engine.cube.fractal_transpose import transpose_b16, transpose_b32
from ascendsim.engine.cube.operand_checks import IN_L0A, IN_L0B, IN_L1, get_operand_memory, require_memory
from ascendsim.engine.dma.data_copy import copy_rows
from ascendsim.engine.memory.local_memory import check_local_access, check_local_rows, get_next_span
from ascendsim.engine.state import INVALID_ADDRESS, SCRATCH_OFFSET, AccessType, Core, FeatureMap
from ascendsim.isa.cube import FRACTAL_BYTES, FRACTAL_ROWS, Load3DRecord
from ascendsim.isa.enums import Hardware, Pipe, Register
from ascendsim.isa.records import DATA_BLOCK_BYTES, Record
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import copy_block, load8, store32

PADDING_OFFSET = SCRATCH_OFFSET
GATHERED_OFFSET = SCRATCH_OFFSET + FRACTAL_BYTES
TRANSPOSED_OFFSET = SCRATCH_OFFSET + 2 * FRACTAL_BYTES


@exported
def execute_set_fmatrix(core: Core, record: Load3DRecord) -> None:
    """Execute SetFmatrix, which sets the size and padding of a feature map."""
    feature_map = core.cube.feature_maps[record.uses_right_feature_map]
    feature_map.height = record.height
    feature_map.width = record.width
    feature_map.left = load8(record.value, 0)
    feature_map.right = load8(record.value, 1)
    feature_map.top = load8(record.value, 2)
    feature_map.bottom = load8(record.value, 3)


@exported
def execute_set_load_repeat(core: Core, record: Record) -> None:
    """Execute SetLoadDataRepeat. Only a repeat count of 1 is supported."""
    if record.value != 1:
        report_fatal(core, Fault.UNSUPPORTED_ARGUMENTS, INVALID_ADDRESS, Rule.UNSUPPORTED_LOAD_REPEAT, record.value, 0)


@always_inline
def _get_output_size(size: int, filter_size: int, dilation: int, stride: int) -> int:
    """Return the number of filter positions along a dimension of `size` pixels, padding included."""
    return max(0, (size - (filter_size - 1) * dilation - 1) // max(stride, 1) + 1)


@always_inline
def _is_plain_matrix(record: Load3DRecord, feature_map: FeatureMap) -> bool:
    """Return whether the load is a plain matrix load: a 1 x 1 filter, unit strides and no padding."""
    unpadded = feature_map.left | feature_map.right | feature_map.top | feature_map.bottom == 0
    return unpadded and record.filter_w * record.filter_h == 1 and record.stride_w * record.stride_h == 1


def _check_feature_map(core: Core, record: Load3DRecord, feature_map: FeatureMap) -> None:
    """Check the read of the feature map: exact rows for a plain matrix, and whole planes for a convolution."""
    tap_count = record.filter_w * record.filter_h
    plane_bytes = feature_map.height * feature_map.width * DATA_BLOCK_BYTES
    first_plane = record.first_column // tap_count
    plane_count = min((record.first_column + record.columns - 1) // tap_count + 1, record.channels) - first_plane
    skipped_bytes = 0
    size = plane_bytes
    if _is_plain_matrix(record, feature_map):
        skipped_bytes = record.first_row * DATA_BLOCK_BYTES
        size = min(record.rows * DATA_BLOCK_BYTES, plane_bytes - skipped_bytes)
    if plane_count > 0 and size > 0:
        span = get_next_span(core)
        boundary = core.state.registers[Register.LOAD_BOUNDARY]
        set_run(span, record.src0.address + first_plane * plane_bytes + skipped_bytes, size)
        repeat_span(span, plane_count, plane_bytes)
        if 0 < boundary < span.end:
            set_run(span, 0, boundary)
            record.src0.low = 0
            record.src0.high = boundary
        check_local_access(core, record.src0, AccessType.READ, DATA_BLOCK_BYTES)


def _gather_fractal(
    core: Core, record: Load3DRecord, feature_map: FeatureMap, first_row: int, column: int, shadow_offset: int
) -> int:
    """Gather the fractal at `first_row` and block `column`, relative to the start of the load. Return its address."""
    tap_count = record.filter_w * record.filter_h
    boundary = core.state.registers[Register.LOAD_BOUNDARY]
    plane = (record.first_column + column) // tap_count
    tap = (record.first_column + column) % tap_count
    output_width = _get_output_size(
        feature_map.width + feature_map.left + feature_map.right, record.filter_w, record.dilation_w, record.stride_w
    )
    output_height = _get_output_size(
        feature_map.height + feature_map.top + feature_map.bottom, record.filter_h, record.dilation_h, record.stride_h
    )
    inside = column < record.columns and plane < record.channels
    row_count = min(record.rows, output_width * output_height - record.first_row) - first_row if inside else 0
    l1_address = core.arena + core.description.memories[record.src0.position].base + shadow_offset
    start = record.src0.address + plane * feature_map.height * feature_map.width * DATA_BLOCK_BYTES
    for row in range(FRACTAL_ROWS):
        source = core.arena + PADDING_OFFSET
        window = record.first_row + first_row + row
        if row < row_count:
            y = window // output_width * record.stride_h + tap // record.filter_w * record.dilation_h - feature_map.top
            x = window % output_width * record.stride_w + tap % record.filter_w * record.dilation_w - feature_map.left
            if 0 <= y < feature_map.height and 0 <= x < feature_map.width:
                offset = start + (y * feature_map.width + x) * DATA_BLOCK_BYTES
                source = l1_address + (offset % boundary if boundary else offset)
        copy_block(core.arena + GATHERED_OFFSET + row * DATA_BLOCK_BYTES, source)
    return core.arena + GATHERED_OFFSET


@always_inline
def _count_direct_rows(core: Core, record: Load3DRecord, feature_map: FeatureMap) -> int:
    """Return how many rows of the load are already stored as fractals in L1, as those of a plain matrix are."""
    inside = record.first_column + record.columns <= record.channels
    if inside and core.state.registers[Register.LOAD_BOUNDARY] == 0 and _is_plain_matrix(record, feature_map):
        return min(record.rows, feature_map.height * feature_map.width - record.first_row)
    return 0


def _replicate_element(value: int, bits: int) -> int:
    """Return a 32-bit word filled with copies of the `bits`-bit `value`."""
    return (value & ((1 << bits) - 1)) * (0xFFFFFFFF // ((1 << bits) - 1))


def _write_fractals(
    core: Core, record: Load3DRecord, feature_map: FeatureMap, destination: int, shadow_offset: int
) -> None:
    """Write every fractal of the load to `destination`, in the layout of L0A or L0B."""
    bits = core.variant.dst_bits
    is_b = get_operand_memory(core, record.dst) == Hardware.L0B
    fractal_rows = (record.rows + FRACTAL_ROWS - 1) // FRACTAL_ROWS
    fractal_columns = record.columns
    transposed = core.arena + TRANSPOSED_OFFSET
    padding = 0 if shadow_offset else _replicate_element(core.state.registers[Register.LOAD_PADDING], bits)
    for word in range(DATA_BLOCK_BYTES // 4):
        store32(core.arena + PADDING_OFFSET, word, padding)
    if record.transposes and bits == 32:
        fractal_columns += fractal_columns & 1  # a square matrix of 32-bit elements is two fractals wide
    direct_fractal_rows = _count_direct_rows(core, record, feature_map) // FRACTAL_ROWS
    plane_bytes = feature_map.height * feature_map.width * DATA_BLOCK_BYTES
    start = core.arena + core.description.memories[record.src0.position].base + shadow_offset + record.src0.address
    start += record.first_column * plane_bytes + record.first_row * DATA_BLOCK_BYTES
    for row in range(fractal_rows):
        for column in range(fractal_columns):
            source = start + column * plane_bytes + row * FRACTAL_BYTES
            if row >= direct_fractal_rows or column >= record.columns:
                source = _gather_fractal(core, record, feature_map, row * FRACTAL_ROWS, column, shadow_offset)
            if not record.transposes:
                copy_rows(
                    destination + (row * fractal_columns + column) * FRACTAL_BYTES, source, FRACTAL_BYTES, 1, 0, 0
                )
            elif bits == 16:
                index = row * fractal_columns + column if is_b else column * fractal_rows + row
                transpose_b16(destination + index * FRACTAL_BYTES, source)
            else:  # eight rows of each of two fractals
                first = row * fractal_columns + column // 2 if is_b else (column // 2 * fractal_rows + row) * 2
                half_count = 1 if is_b and record.rows - row * FRACTAL_ROWS <= 8 else 2
                transpose_b32(transposed, source, FRACTAL_BYTES // 2)
                target = destination + first * FRACTAL_BYTES + (column & 1) * FRACTAL_BYTES // 2
                stride = fractal_columns // 2 if is_b else 1
                copy_rows(
                    target, transposed, FRACTAL_BYTES // 2, half_count, stride * FRACTAL_BYTES, FRACTAL_BYTES // 2
                )


def _count_output_fractals(record: Load3DRecord, bits: int, is_b: bool) -> int:
    fractal_rows = (record.rows + FRACTAL_ROWS - 1) // FRACTAL_ROWS
    if bits != 32 or not record.transposes:
        return fractal_rows * record.columns
    return ((record.rows + 7) // 8 if is_b else 2 * fractal_rows) * ((record.columns + 1) // 2)


def _load_windows(core: Core, record: Load3DRecord) -> None:
    """Validate the parameters in `record`, check the operands and perform the load."""
    bits = core.variant.dst_bits
    feature_map = core.cube.feature_maps[record.uses_right_feature_map]
    elements_per_block = 8 * DATA_BLOCK_BYTES // bits
    is_b = get_operand_memory(core, record.dst) == Hardware.L0B
    record.filter_w += 256 * record.wide_filter
    record.filter_h += 256 * record.tall_filter
    record.transposes |= is_b
    require_memory(core, record.src0, IN_L1)
    require_memory(core, record.dst, IN_L0A | IN_L0B)
    if feature_map.height * feature_map.width * record.channels == 0 or record.rows * record.columns == 0:
        return
    if record.transposes and bits < 16:
        report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.INVALID_LOAD3D_TRANSPOSE, 0, 0)
    if record.first_column % elements_per_block != 0:
        report_fatal(
            core,
            Fault.INVALID_ARGUMENTS,
            INVALID_ADDRESS,
            Rule.INVALID_K_START,
            record.first_column,
            elements_per_block,
        )
    if record.channels % elements_per_block != 0 or record.small_k:
        report_fatal(
            core,
            Fault.UNSUPPORTED_ARGUMENTS,
            INVALID_ADDRESS,
            Rule.UNSUPPORTED_CHANNEL_SIZE,
            record.channels,
            elements_per_block,
        )
    if core.stopped or record.filter_w * record.filter_h == 0:
        return
    # From here on, these three fields count data blocks instead of elements.
    record.channels //= elements_per_block
    record.first_column //= elements_per_block
    record.columns = (record.columns + elements_per_block - 1) // elements_per_block
    begin_instruction(core, Pipe.MTE1)
    _check_feature_map(core, record, feature_map)
    size = _count_output_fractals(record, bits, is_b) * FRACTAL_BYTES
    destination = check_local_rows(core, record.dst, AccessType.WRITE, FRACTAL_BYTES, size, 1, 0)
    if core.stopped == 0:
        pass_count = begin_passes(core)
        for pass_index in range(pass_count):
            shadow_offset = get_pass_offset(pass_index, pass_count)
            _write_fractals(core, record, feature_map, destination + shadow_offset, shadow_offset)
        end_passes(core)


@exported
def execute_load3d(core: Core, record: Load3DRecord) -> None:
    """Execute LoadData with LoadData3DParamsV2."""
    if record.sets_feature_map:
        feature_map = core.cube.feature_maps[record.uses_right_feature_map]
        feature_map.height = record.height
        feature_map.width = record.width
        feature_map.left = record.pads[0]
        feature_map.right = record.pads[1]
        feature_map.top = record.pads[2]
        feature_map.bottom = record.pads[3]
    if record.sets_padding:
        core.state.registers[Register.LOAD_PADDING] = record.value
    _load_windows(core, record)


@always_inline
def _get_field(word: int, index: int, bits: int) -> int:
    """Return field `index` of a word that consists of `bits`-bit fields, lowest first."""
    return word >> index * bits & (1 << bits) - 1


@exported
def execute_packed_load3d(core: Core, record: Load3DRecord) -> None:
    """Execute LoadData with LoadData3DParamsV2Pro, whose extents and window are packed into two words."""
    record.columns = _get_field(record.extents, 0, 16)
    record.rows = _get_field(record.extents, 1, 16)
    record.first_column = _get_field(record.extents, 2, 16)
    record.first_row = _get_field(record.extents, 3, 16)
    record.stride_w = _get_field(record.window, 0, 8)
    record.stride_h = _get_field(record.window, 1, 8)
    record.filter_w = _get_field(record.window, 2, 8)
    record.filter_h = _get_field(record.window, 3, 8)
    record.dilation_w = _get_field(record.window, 4, 8)
    record.dilation_h = _get_field(record.window, 5, 8)
    _load_windows(core, record)
