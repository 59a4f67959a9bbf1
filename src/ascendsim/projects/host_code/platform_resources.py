"""The description of a chip that host code queries by section and key, as in PlatFormInfos::GetPlatformRes."""

from ascendsim.chips import Chip

# Tiling identifies a chip by these instructions and their types. The lists are those of the simulated instructions.
INTRINSIC_DTYPES = {
    "Intrinsic_mmad": ("s32s8s8", "s32s4s4", "f32f16f16", "f32bf16bf16", "f32f32f32"),
    "Intrinsic_fix_pipe_l0c2out": ("f32", "f16", "bf16", "s32", "s8", "u8"),
    "Intrinsic_data_move_l12bt": ("f16", "f32", "s32"),
    "Intrinsic_data_move_out2l1_nd2nz": ("f32", "f16", "bf16", "s32", "u32", "s16", "u16", "s8", "u8"),
}


def describe_chip(chip: Chip) -> dict[str, dict[str, object]]:
    """Return the modeled entries of `chip`, by section and key."""
    return {
        "version": {
            "SoC_version": chip.name,
            "Short_SoC_version": chip.series.short_soc_version,
            "NpuArch": chip.arch,
        },
        "SoCInfo": {
            "ai_core_cnt": chip.cube_cores,
            "cube_core_cnt": chip.cube_cores,
            "vector_core_cnt": chip.vector_cores,
            "core_type_list": "CubeCore,VectorCore",
            "cube_vector_combine": "split",
            "l2_size": chip.l2_bytes,
        },
        "AICoreSpec": {
            "ub_size": chip.ub_bytes,
            "ubblock_size": 32,
            "l1_size": chip.l1_bytes,
            "l0_a_size": chip.l0a_bytes,
            "l0_b_size": chip.l0b_bytes,
            "l0_c_size": chip.l0c_bytes,
            "bt_size": chip.bias_bytes,
            "cube_freq": chip.frequency_mhz,
        },
        "AICoreintrinsicDtypeMap": {name: ",".join(dtypes) for name, dtypes in INTRINSIC_DTYPES.items()},
    }
