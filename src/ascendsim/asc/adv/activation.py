"""Activation functions, computed by the formulas in the Ascend C documentation."""

from ascendsim import asc
from ascendsim.asc import LocalTensor
from ascendsim.asc.adv import approximations
from ascendsim.asc.adv.api_support import TempBuffer, vector_api
from ascendsim.asc.adv.elementwise import define_binary_api, define_unary_api, evaluate_elementwise, resolve_count
from ascendsim.asc.adv.formulas import Expression, exp, load_matrix, minimum, relu


def _apply_sigmoid_gate(x: Expression, negated_gate: Expression) -> Expression:
    """Return `x * sigmoid(-negated_gate)`."""
    return x / (exp(negated_gate) + 1)


def _compute_gelu(x: Expression) -> Expression:
    """Return the tanh approximation of GELU, written as a sigmoid. The last factor is -2 * sqrt(2 / pi)."""
    return _apply_sigmoid_gate(x, (x * x * 0.044715 + 1) * x * -1.5957691216057308)


def _compute_faster_gelu_v2(x: Expression) -> Expression:
    clipped = minimum(abs(x * 0.7071), 1.769) - 1.769
    return (clipped * clipped * -0.1444 + 0.5) * abs(x) + x * 0.5


sigmoid = define_unary_api(__name__, "sigmoid", approximations.compute_sigmoid)
gelu = define_unary_api(__name__, "gelu", _compute_gelu)
faster_gelu = define_unary_api(__name__, "faster_gelu", lambda x: _apply_sigmoid_gate(x, x * -1.702))
faster_gelu_v2 = define_unary_api(__name__, "faster_gelu_v2", _compute_faster_gelu_v2)
geglu = define_binary_api(__name__, "geglu", lambda a, b: _compute_gelu(b) * a, works_in_dst=True)
reglu = define_binary_api(__name__, "reglu", lambda a, b: relu(b) * a)


@vector_api
def swiglu(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    scalar_value: float = 1.0,
    count: int | None = None,
    temp_buffer: TempBuffer = None,
) -> None:
    """Compute `src0 * src1 * sigmoid(scalar_value * src1)`."""
    gate = load_matrix(src1).as_float32
    result = _apply_sigmoid_gate(gate, gate * -scalar_value) * load_matrix(src0).as_float32
    evaluate_elementwise(dst, result, resolve_count(src0, count), temp_buffer, works_in_dst=True)


@vector_api
def swish(dst: LocalTensor, src: LocalTensor, count: int, scalar_value: float = 1.0) -> None:
    """Compute `src * sigmoid(scalar_value * src)`. `dst` holds the intermediate values and must not overlap `src`."""
    asc.muls(dst, src, -scalar_value, count)
    asc.exp(dst, dst, count)
    asc.adds(dst, dst, 1, count)
    asc.div(dst, src, dst, count)


@vector_api
def silu(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    """Compute `src * sigmoid(src)`. `dst` must not overlap `src`."""
    swish(dst, src, count)
