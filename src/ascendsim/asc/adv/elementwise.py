"""Definition of elementwise high-level APIs from formulas. Half inputs are computed in float32 and rounded once."""

from collections.abc import Callable

from ascendsim.asc import LocalTensor, float32
from ascendsim.asc.adv.api_support import TempBuffer, vector_api
from ascendsim.asc.adv.evaluator import evaluate_formulas, store_matrix
from ascendsim.asc.adv.formulas import Expression, load_matrix


def resolve_count(tensor: LocalTensor, count: int | None) -> int:
    """Return `count`, or the size of `tensor` if `count` is None."""
    return tensor.get_size() if count is None else count


def evaluate_elementwise(
    dst: LocalTensor, result: Expression, count: int, temp_buffer: TempBuffer, works_in_dst: bool = False
) -> None:
    """Store the first `count` elements of `result` in `dst`.

    With `works_in_dst`, a float32 `dst` holds the intermediate values. This is for the APIs whose float32 version in
    CANN needs no scratch space, because their callers may provide none.
    """
    use_output_as_scratch = works_in_dst and dst.dtype is float32
    evaluate_formulas(temp_buffer, 1, count, store_matrix(dst, result), use_output_as_scratch=use_output_as_scratch)


def _export_api(module: str, name: str, function: Callable[..., None]) -> Callable[..., None]:
    function.__name__ = name
    function.__module__ = module  # `vector_api` finds the legal types by module and name
    return vector_api(function)


def define_unary_api(
    module: str, name: str, formula: Callable[[Expression], Expression], works_in_dst: bool = False
) -> Callable[..., None]:
    """Create the API `name` of `module`, which computes `dst = formula(src)`."""

    def apply_formula(
        dst: LocalTensor,
        src: LocalTensor,
        count: int | None = None,
        temp_buffer: TempBuffer = None,
        is_reuse_source: bool = False,
    ) -> None:
        result = formula(load_matrix(src).as_float32)
        evaluate_elementwise(dst, result, resolve_count(src, count), temp_buffer, works_in_dst)

    return _export_api(module, name, apply_formula)


def define_binary_api(
    module: str, name: str, formula: Callable[[Expression, Expression], Expression], works_in_dst: bool = False
) -> Callable[..., None]:
    """Create the API `name` of `module`, which computes `dst = formula(src0, src1)`. Integers keep their type."""

    def apply_formula(
        dst: LocalTensor,
        src0: LocalTensor,
        src1: LocalTensor,
        count: int | None = None,
        temp_buffer: TempBuffer = None,
        is_reuse_source: bool = False,
    ) -> None:
        a, b = (load_matrix(src).as_float32 if src.dtype.is_float() else load_matrix(src) for src in (src0, src1))
        evaluate_elementwise(dst, formula(a, b), resolve_count(src0, count), temp_buffer, works_in_dst)

    return _export_api(module, name, apply_formula)
