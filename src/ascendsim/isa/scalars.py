"""The instructions of the scalar unit: element access, the data cache, special registers and printing."""

from dataclasses import replace

from ascendsim.isa.definitions import (
    COUNT_RANGE,
    UINT32_RANGE,
    Instruction,
    OpClass,
    Overload,
    Param,
    ParamKind,
    T,
    U,
    array_param,
    bool_param,
    define_instruction,
    enum_param,
    global_param,
    int_param,
    local_param,
    output_param,
    same_types,
    scalar_param,
    set_op_class,
    type_param,
)
from ascendsim.isa.dtypes import FLOATS
from ascendsim.isa.elementwise import CASTS
from ascendsim.isa.enums import (
    CacheLine,
    CacheMode,
    DcciDst,
    MaskMode,
    MemDsbT,
    Pipe,
    Register,
    RoundMode,
    SaturationMode,
)
from ascendsim.isa.records import MaskForm, Record, VectorRecord
from ascendsim.support.struct_layout import define_layout


@define_layout
class ElementRecord(Record):
    index: int
    bypasses_cache: int


@define_layout
class RegisterRecord(Record):
    """An access to a special register. An instruction with several values continues after `value` with `value2`."""

    register: int
    value2: int
    value3: int
    value4: int


@define_layout
class PrintRecord(Record):
    """A call of printf, an assertion or DumpTensor."""

    text: int  # the address of a C string
    arguments: int  # the address of pairs of words: a DType, or NONE for a string, and the value's bits
    count: int
    label: int
    shape: int  # the address of `dimensions` 32-bit sizes
    dimensions: int


def _define_getter(name: str, register: Register, return_type: str = "int64_t", *aliases: str) -> Instruction:
    return define_instruction(
        name,
        "scalar.special_registers.get_register",
        RegisterRecord,
        return_type=return_type,
        aliases=aliases,
        register=register,
    )


def _define_setter(name: str, register: Register, value: Param | int, *aliases: str) -> Instruction:
    """Define an instruction that sets `register` to `value`, which is a parameter or a constant."""
    if isinstance(value, Param):
        return define_instruction(
            name, "scalar.special_registers.set_register", RegisterRecord, value, aliases=aliases, register=register
        )
    return define_instruction(
        name, "scalar.special_registers.set_register", RegisterRecord, aliases=aliases, register=register, value=value
    )


def _define_no_op(
    name: str, *params: Param, template: tuple[Param, ...] = (), return_type: str = "void"
) -> Instruction:
    """Define an instruction that affects only speed or tracing on hardware, and so does nothing here."""
    return define_instruction(
        name, "scalar.special_registers.ignore_instruction", Record, *params, template=template, return_type=return_type
    )


_INDEX = int_param("index", "index")
_MASK_TYPE = (type_param("T", "dst.dtype"), enum_param("mode", MaskMode, "mode", MaskMode.NORMAL))
_LINES = enum_param("entireType", CacheLine)
_SATURATION = enum_param("mode", SaturationMode)
_TEXT = (
    array_param("fmt", "text", "char"),
    array_param("arguments", "arguments", "int64_t"),
    int_param("count", "count"),
)
_DUMP = (
    int_param("desc", "label", UINT32_RANGE),
    int_param("dumpSize", "count", COUNT_RANGE),
    array_param("shape", "shape", "uint32_t"),
    int_param("dimensions", "dimensions", (0, 8)),
)
_PIPES = (enum_param("AIV_PIPE", Pipe, "", Pipe.MTE3), enum_param("AIC_PIPE", Pipe, "", Pipe.FIX))
_FORCE = bool_param("FORCE", "", False)


def _define_element_access(
    name: str, handler: str, *params: Param, return_type: str = "void", bypasses_cache: bool = False
) -> Instruction:
    overload = Overload((T,), params, {"bypasses_cache": int(bypasses_cache)}, return_type)
    return Instruction(name, handler, Pipe.S, ElementRecord, (overload,), is_method=True)


_LOCAL_ELEMENT = (local_param("local", "dst"), _INDEX)
_GLOBAL_ELEMENT = (global_param("global", "dst"), _INDEX)
_VALUE = scalar_param("value")

INSTRUCTIONS = [
    *set_op_class(
        OpClass.ELEMENT_ACCESS,
        _define_element_access(
            "GetValue", "scalar.element_access.load_local_element", *_LOCAL_ELEMENT, return_type="T"
        ),
        _define_element_access("SetValue", "scalar.element_access.store_local_element", *_LOCAL_ELEMENT, _VALUE),
        _define_element_access("GetValue", "memory.data_cache.load_global_element", *_GLOBAL_ELEMENT, return_type="T"),
        _define_element_access("SetValue", "memory.data_cache.store_global_element", *_GLOBAL_ELEMENT, _VALUE),
        _define_element_access(
            "ReadGmByPassDCache",
            "memory.data_cache.load_global_element",
            *_GLOBAL_ELEMENT,
            return_type="T",
            bypasses_cache=True,
        ),
        _define_element_access(
            "WriteGmByPassDCache",
            "memory.data_cache.store_global_element",
            *_GLOBAL_ELEMENT,
            _VALUE,
            bypasses_cache=True,
        ),
    ),
    define_instruction(
        "GetSize",
        "memory.data_cache.get_declared_size",
        Record,
        global_param("global", "dst"),
        template=[T],
        return_type="uint64_t",
        is_method=True,
    ),
    # Adds to the predicted time the scalar work that CANN's implementation of a high-level API would do.
    *set_op_class(
        OpClass.SCALAR_DELAY,
        define_instruction(
            "Spend",
            "scalar.special_registers.ignore_instruction",
            RegisterRecord,
            int_param("cycles", "value2"),
            is_method=True,
        ),
    ),
    define_instruction(
        "GetPhyAddr",
        "scalar.element_access.get_raw_pointer",
        Record,
        local_param("local", "dst"),
        template=[T],
        return_type="uint64_t",
        is_method=True,
    ),
    *set_op_class(
        OpClass.CACHE_HINT,
        define_instruction(
            "SetL2CacheHint",
            "scalar.special_registers.ignore_instruction",
            Record,
            global_param("global", "dst"),
            replace(enum_param("mode", CacheMode), type="AscendC::CacheMode"),
            template=[T],
            is_method=True,
        ),
    ),
    Instruction(
        "DataCacheCleanAndInvalid",
        "memory.data_cache.clean_and_invalidate",
        Pipe.S,
        Record,
        (Overload((T, _LINES, enum_param("dcciDst", DcciDst, "", DcciDst["CACHELINE_OUT"])), (global_param("dst"),)),),
    ),
    _define_getter("GetBlockIdx", Register.BLOCK_INDEX),
    _define_getter("GetBlockNum", Register.BLOCK_COUNT),
    _define_getter("GetSubBlockIdx", Register.SUB_BLOCK_INDEX),
    _define_getter("GetSubBlockNum", Register.SUB_BLOCK_COUNT),
    _define_getter("GetTaskRatio", Register.SUB_BLOCK_COUNT, "int64_t", "GetTaskRation"),
    replace(_define_getter("GetRsvdCnt", Register.GATHER_MASK_COUNT), is_method=True),
    _define_getter("GetSysWorkSpacePtr", Register.WORKSPACE, "uint8_t*"),
    _define_setter(
        "SetSysWorkspace", Register.WORKSPACE, array_param("workspace", "value", "uint8_t"), "SetSysWorkspaceForce"
    ),
    _define_setter("SetMaskCount", Register.MASK_MODE, MaskMode.COUNTER),
    _define_setter("SetMaskNorm", Register.MASK_MODE, MaskMode.NORMAL),
    _define_setter("DisableDmaAtomic", Register.ATOMIC, 0, "SetAtomicNone"),
    _define_setter("SetDeqScale", Register.DEQ_SCALE, scalar_param("scale", "half")),
    define_instruction(
        "SetDeqScale",
        "vector.cast_dequant.execute_set_deq_scale",
        RegisterRecord,
        scalar_param("scale", "float"),
        int_param("offset", "value2", (-256, 255)),
        bool_param("signMode", "value3"),
    ),
    define_instruction(
        "SetDeqScale",
        "vector.cast_dequant.execute_set_deq_scale_table",
        RegisterRecord,
        local_param("vdeq", "dst"),
        array_param("scales", "value2", "float"),
        array_param("offsets", "value3", "int16_t"),
        array_param("signModes", "value4", "bool"),
        template=[T],
        is_method=True,
    ),
    Instruction(
        "SetVectorMask",
        "scalar.special_registers.set_mask",
        Pipe.S,
        VectorRecord,
        (
            Overload(
                _MASK_TYPE, (int_param("maskHigh", "mask_high"), int_param("maskLow", "mask")), {"form": MaskForm.BITS}
            ),
            Overload(_MASK_TYPE, (int_param("len", "mask", COUNT_RANGE),), {"form": MaskForm.LANES}),
        ),
    ),
    define_instruction(
        "ResetMask",
        "scalar.special_registers.set_mask",
        VectorRecord,
        mode=0,
        form=MaskForm.BITS,
        mask=-1,
        mask_high=-1,
    ),
    define_instruction("InitSocState", "scalar.special_registers.reset_registers", Record),
    define_instruction(
        "SetSaturationFlag",
        "scalar.special_registers.set_saturation",
        Record,
        bool_param("enableSat", "value"),
        template=[_SATURATION],
    ),
    define_instruction(
        "GetSaturationFlag",
        "scalar.special_registers.get_saturation",
        Record,
        template=[_SATURATION],
        return_type="bool",
    ),
    define_instruction(
        "GetReduceRepeatSumSpr",
        "scalar.special_registers.get_reduction_result",
        RegisterRecord,
        template=[T],
        return_type="T",
        aliases=("GetAccVal",),
        register=Register.REDUCE_SUM,
    ),
    define_instruction(
        "GetReduceRepeatMaxMinSpr",
        "scalar.special_registers.get_reduction_result",
        RegisterRecord,
        output_param("maxMinValue", "value", "T"),
        output_param("maxMinIndex", "value2", "T"),
        template=[type_param("T", "dst.dtype")],
        types=same_types(*FLOATS),
        aliases=("GetReduceMaxMinCount",),
        register=Register.REDUCE_EXTREMUM,
    ),
    define_instruction(
        "GetMrgSortResult",
        "scalar.special_registers.get_merge_counts",
        RegisterRecord,
        output_param("mrgSortList1", "value", "uint16_t"),
        output_param("mrgSortList2", "value2", "uint16_t"),
        output_param("mrgSortList3", "value3", "uint16_t"),
        output_param("mrgSortList4", "value4", "uint16_t"),
    ),
    define_instruction("GetSystemCycle", "scalar.special_registers.count_instructions", Record, return_type="int64_t"),
    Instruction(
        "Cast",
        "scalar.element_access.convert_scalar",
        Pipe.S,
        Record,
        (
            Overload(
                (type_param("T", "src0.dtype"), type_param("U", "dst.dtype"), enum_param("roundMode", RoundMode)),
                (scalar_param("valueIn"),),
                return_type="U",
            ),
        ),
        {(dst, src): modes for (dst, src), modes in CASTS.items() if dst != src and src.is_float and dst.bits > 8},
        "a",
        aliases=("ScalarCast",),
    ),
    define_instruction("printf", "host.print_formatted", PrintRecord, *_TEXT, is_method=True),
    define_instruction(
        "Assert",
        "host.report_failed_assertion",
        PrintRecord,
        array_param("condition", "label", "char"),
        *_TEXT,
        is_method=True,
    ),
    define_instruction("Trap", "host.report_trap", Record),
    Instruction(
        "DumpTensor",
        "host.dump_tensor",
        Pipe.S,
        PrintRecord,
        (
            Overload((T,), (local_param("tensor", "dst"), *_DUMP)),
            Overload((T,), (global_param("tensor", "dst"), *_DUMP)),
        ),
        is_method=True,
    ),
    _define_no_op("DataSyncBarrier", template=(enum_param("arg0", MemDsbT, ""),)),
    _define_no_op("ICachePreLoad", int_param("preFetchLen", "")),
    _define_no_op("GetICachePreloadStatus", return_type="int64_t"),
    _define_no_op(
        "DataCachePreload",
        Param(ParamKind.GLOBAL, "src", "", "U"),
        scalar_param("cacheOffset", field=""),
        template=(T, U),
    ),
    _define_no_op("SetNextTaskStart", template=(*_PIPES, _FORCE)),
    _define_no_op("WaitPreTaskEnd", template=(_FORCE,)),
    _define_no_op("MetricsProfStart"),
    _define_no_op("MetricsProfStop"),
    _define_no_op("PrintTimeStamp", int_param("descId", "")),
    _define_no_op("SetSyncBaseAddr", int_param("config", "")),
]
