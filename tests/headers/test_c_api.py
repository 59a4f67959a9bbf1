"""The pointer-style C API and the intrinsics, against NumPy."""

import numpy as np
import pytest
from support import build_kernels, collect_findings, get_line_markers

SOURCE = r"""
#include "c_api/asc_simd.h"
#define BEGIN_KERNEL(name) KERNEL name(float* x, float* y, float* z) { asc_init(); \
    __ubuf__ float a[128], b[128]; __ubuf__ float c[128]; \
    asc_copy_gm2ub(a, x, 512); asc_copy_gm2ub_sync(b, y, 1, 16, 0, 0); asc_duplicate_sync(c, 0.0f, 128);
#define END_KERNEL asc_sync(); asc_copy_ub2gm(z, c, 512); }

BEGIN_KERNEL(with_count) asc_mul_sync(c, a, b, 100); asc_add_scalar(c, c, 1.0f, 100); END_KERNEL
BEGIN_KERNEL(masked) asc_set_vector_mask(0, 0xFF); asc_sub(c, a, b, 2, 1, 1, 1, 8, 8, 8); END_KERNEL
BEGIN_KERNEL(fused) asc_copy_ub2ub_sync(c, a, 512); asc_mul_add_sync(c, b, a, 128); asc_fma(c, a, b, 128); END_KERNEL
BEGIN_KERNEL(rounded) asc_float2float_rd(c, a, 64); asc_float2float_ru(c + 64, a + 64, 1, 1, 1, 8, 8); END_KERNEL
BEGIN_KERNEL(narrowed) __ubuf__ half h[128]; asc_float2half_rn_sync(h, a, 128); asc_half2float(c, h, 128); END_KERNEL
BEGIN_KERNEL(reduced)
    asc_repeat_reduce_max_only_value(c, a, 100); asc_datablock_reduce_min(c + 64, b, 2, 1, 1, 8);
END_KERNEL
BEGIN_KERNEL(selected) asc_lt_sync(a, b, 1, 1, 1, 1, 8, 8, 8); asc_select(c, a, b, 64); END_KERNEL
BEGIN_KERNEL(scalar_access) for (int i = 0; i < 128; ++i) c[i] = a[127 - i]; END_KERNEL
BEGIN_KERNEL(unaligned) asc_copy_gm2ub_align(c, x + 1, 2, 32, 0, 0, 4, 0); END_KERNEL
BEGIN_KERNEL(subtract_scalar) asc_copy_gm2ub(b, x, 512); asc_sync_mte2(0); asc_sub_scalar(c, b, 2.0f, 128); END_KERNEL
BEGIN_KERNEL(gather_mask)
    __ubuf__ uint32_t keep[8]; asc_duplicate_sync(keep, 0x11111111u, 8); asc_reduce_sync(c, a, keep, 128);
    c[127] = asc_get_rsvd_count();
END_KERNEL
BEGIN_KERNEL(dequantize)
    __ubuf__ int32_t integers[128]; __ubuf__ half h[128]; asc_float2int32_rz_sync(integers, a, 128);
    asc_set_deq_scale(0.5); asc_deq_int322half_sync(h, integers, 128); asc_half2float(c, h, 128);
END_KERNEL
BEGIN_KERNEL(blocks) __ubuf__ uint32_t at[8]; for (int i = 0; i < 8; ++i) at[i] = 64 * i;
    asc_gather_datablock(c, a, at, 8, 1, 1);
END_KERNEL
BEGIN_KERNEL(sorted) __ubuf__ uint32_t index[64]; asc_duplicate_sync(index, 0u, 64); asc_bitsort_sync(b, a, index, 2);
    float* lists[4] = {b, b + 64, b, b}; asc_mrgsort4(c, lists, 1, 32, 32, 0, 0, false, 3);
END_KERNEL
BEGIN_KERNEL(intrinsic)
    vmuls(c, a, 2.0f, 2, 1, 1, 8, 8); pipe_barrier(PIPE_V); vmax(c, c, b, 2, 1, 1, 1, 8, 8, 8); pipe_barrier(PIPE_V);
    vector_dup(c + 64, 7.0f, 1, 1, 1, 8, 0);
END_KERNEL
BEGIN_KERNEL(manual_tensor) LocalTensor<float> from, to;
    from.address_.logicPos = uint8_t(TPosition::VECIN), from.address_.bufferAddr = uint64_t(a);
    to.InitBuffer(from.address_.bufferAddr - 1024, 128), to.address_.logicPos = uint8_t(TPosition::VECCALC);
    Adds(to, from, 1.0f, to.GetSize());
END_KERNEL
BEGIN_KERNEL(internal) DataCopyPadGm2UBImpl(c, x + 1, DataCopyExtParams(1, 64, 0, 0, 0), DataCopyPadExtParams<float>());
    DataCopyUB2UBImpl(c + 16, b, {1, 14, 0, 0});
END_KERNEL
BEGIN_KERNEL(gathered) __ubuf__ uint32_t at[64]; for (int i = 0; i < 64; ++i) at[i] = 8 * i;
    set_vector_mask(0, 0xFFFF); vgather(c, at, uint32_t(uint64_t(a + 1)), 8, 1); pipe_barrier(PIPE_V);
    set_mask_count(); set_vector_mask(0, 100); vreducev2(c + 16, b, b, 1, 1, 1, 8, 0); pipe_barrier(PIPE_V);
    vadds(c, c, 1.0f, 1, 1, 1, 8, 8);
END_KERNEL
constexpr __gm__ float TABLE[8] = {3, 1, 4, 1, 5, 9, 2, 6};
BEGIN_KERNEL(constant) DataCopyGM2UBImpl(c, TABLE, {1, 1, 0, 0}); END_KERNEL

KERNEL at_offsets(float* x, float* y, float* z) {
    auto a = (__ubuf__ float*)0, b = (__ubuf__ float*)asc_get_phy_buf_addr(512);
    copy_gm_to_ubuf(a, x, 0, 1, 16, 0, 0); asc_sync(); asc_abs_sync(b, a, 128); copy_ubuf_to_gm(z, b, 0, 1, 16, 0, 0);
}
KERNEL in_a_loop(float* x, float* y, float* z) {
    for (int i = 0; i < 128; i += 8) {
        __ubuf__ float big[20000];
        asc_copy_gm2ub_sync(big, x + i, 32); asc_copy_ub2gm_sync(z + i, big, 32);
    }
}
KERNEL races(float* x) {
    __ubuf__ float a[64];
    asc_copy_gm2ub(a, x, 256);  // @ load
    asc_exp(a, a, 64);  // @ use
}
KERNEL overruns(float* x) {
    __ubuf__ float a[64],
        b[64];
    asc_duplicate(b, 0.0f, 72);  // @ use
}
KERNEL exceeds_ub(float* x) {
    __ubuf__ float a[30000];
    __ubuf__ float b[30000];  // @ use
}
KERNEL on_the_stack(float* x) {
    float a[64];
    asc_duplicate(a, 0.0f, 64);  // @ use
}
"""

X, Y = (np.random.default_rng(seed).uniform(-9, 9, 128).astype(np.float32) for seed in (1, 2))
LANE = np.arange(128)
EXPECTED = {
    "with_count": np.where(LANE < 100, X * Y + 1, 0),
    "masked": np.where(LANE % 64 < 8, X - Y, 0),
    "fused": X * Y + (X * Y + X),
    "rounded": np.where(LANE < 64, np.floor(X), np.ceil(X)),
    "narrowed": X.astype(np.float16),
    "reduced": np.r_[X[:64].max(), X[64:100].max(), [0] * 62, Y.reshape(16, 8).min(1), [0] * 48],
    "selected": np.where(LANE < 64, np.minimum(X, Y), 0),
    "scalar_access": X[::-1],
    "unaligned": np.r_[X[1:9], X[10:18], [0] * 112],
    "subtract_scalar": X - 2,
    "gather_mask": np.r_[X[::4], [0] * 95, 32],
    "dequantize": np.trunc(X) / 2,
    "blocks": np.r_[X.reshape(16, 8)[::2].ravel(), [0] * 64],
    "sorted": np.c_[np.sort(X[:64])[::-1], np.zeros(64)].ravel(),
    "intrinsic": np.where(LANE < 64, np.maximum(2 * X, Y), 7),
    "gathered": np.r_[X[1:33:2], Y[:100:2], [0] * 62].astype(np.float32)
    + np.where(LANE < 100, np.float32(1), np.float32(0)),
    "manual_tensor": X + 1,
    "internal": np.r_[X[1:17], Y[:112]],
    "constant": np.r_[3, 1, 4, 1, 5, 9, 2, 6, [0] * 120],
    "at_offsets": np.abs(X),
    "in_a_loop": X,
}


@pytest.fixture(scope="module")
def library():
    return build_kernels(SOURCE)


@pytest.mark.parametrize("name", EXPECTED)
def test_kernel_output_equals_numpy(library, name):
    z = np.zeros_like(X)
    assert getattr(library, name)[1](X, Y, z).findings == []
    np.testing.assert_array_equal(z, EXPECTED[name])


@pytest.mark.parametrize(
    ("name", "expected_kinds", "expected_marks"),
    [
        ("races", {"race"}, {"load", "use"}),
        ("overruns", {"out-of-bounds"}, {"use"}),
        ("exceeds_ub", {"capacity"}, {"use"}),
        ("on_the_stack", {"out-of-bounds", "misaligned"}, {"use"}),
    ],
)
def test_faulty_kernel_is_reported_at_its_lines(library, name, expected_kinds, expected_marks):
    (finding,) = collect_findings(getattr(library, name)[1], X)
    assert finding.kind in expected_kinds
    assert get_line_markers(finding) == expected_marks


def test_source_without_ub_pointers_may_reuse_intrinsic_names():
    assert build_kernels("float vmax; KERNEL vadd() {}").vadd[1]().findings == []
