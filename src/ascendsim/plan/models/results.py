"""The data of a model's plan. The field names are the JSON keys."""

from dataclasses import asdict, dataclass
from typing import Any

from ascendsim.plan.dimensions import M


@dataclass(frozen=True)
class Operator:
    """All the calls of one operator on one chip. The values are for one call, except `count` and `total_us`."""

    name: str
    kind: str  # "gemm", "attention", "vector" or "communication"
    shape: str
    dtype: str
    count: int
    predicted_us: float
    total_us: float
    flops: int
    bytes: int  # the minimum that it reads and writes
    utilisation: float
    bound: str
    tiling: dict[str, Any]


@dataclass(frozen=True)
class Layers:
    """The embedding, the head, or `count` identical layers."""

    name: str
    count: int
    predicted_us: float  # of one layer
    total_us: float


@dataclass(frozen=True)
class Memory:
    """The memory usage of one chip."""

    weight_bytes: int
    kv_cache_bytes: int
    activation_bytes: int
    total_bytes: int
    capacity_bytes: int | None
    fits: bool | None  # None if the capacity is unknown


@dataclass(frozen=True)
class ModelResults:
    """The options, times and memory usage of a planned model."""

    model: str
    architecture: str
    soc: str
    phase: str
    batch: int
    seq: int
    tp: int
    dtype: str
    weight_dtype: str
    predicted_us: float  # of the whole prefill, or of one decode step
    tokens: int  # processed in `predicted_us`
    parameters: int
    active_parameters: int  # used by one text token
    vision_parameters: int
    memory: Memory
    layers: list[Layers]
    operators: list[Operator]
    notes: list[str]
    assumptions: dict[str, str]

    @property
    def us_per_token(self) -> float:
        return self.predicted_us / self.tokens

    @property
    def tokens_per_second(self) -> float:
        return M / self.us_per_token

    @property
    def communication_us(self) -> float:
        return sum((operator.total_us for operator in self.operators if operator.kind == "communication"), 0.0)

    def as_json(self) -> dict[str, Any]:
        """Return the fields and the derived properties as JSON-serializable data."""
        derived = ("us_per_token", "tokens_per_second", "communication_us")
        return {name: getattr(self, name) for name in derived} | asdict(self)
