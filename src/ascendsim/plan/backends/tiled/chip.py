"""The parameters of a tiled chip: cores that have one SRAM each, are connected in a ring, and share one DRAM."""

from typing import NamedTuple, Self

from ascendsim.plan.config_reader import ConfigReader
from ascendsim.plan.dimensions import MB, G, M, T
from ascendsim.tiling.vectorized import Numbers

ACCUMULATOR_BYTES = 4


class TiledChip(NamedTuple):
    """The sizes and rates of a tiled chip. Its methods accept scalars, or arrays with one entry per candidate."""

    cores: int
    sram_bytes: int  # per core
    ring_bytes_per_us: float  # per link
    dram_bytes_per_us: float
    dram_latency_us: float
    gemm_flops_per_us: float  # per core
    vector_ops_per_us: float  # per core
    hop_us: float

    @classmethod
    def from_config(cls, config: ConfigReader) -> Self:
        """Read a hardware file of LLMPerf-for-TiledArch."""
        return cls(
            cores=config.get_size("TILE_NUM"),
            sram_bytes=int(config.get_number("SRAM(MB)") * MB),
            ring_bytes_per_us=config.get_number("NOC_BW(GB/s)") * G / M,
            dram_bytes_per_us=config.get_number("DRAM_BW(GB/s)") * G / M,
            dram_latency_us=config.get_number("DRAM_LATENCY(us)", allow_zero=True),
            gemm_flops_per_us=config.get_number("GEMM(TFLOPS)") * T / M,
            vector_ops_per_us=config.get_number("VECTOR(TOPS)") * T / M,
            hop_us=config.get_number("HOP_LATENCY(us)", allow_zero=True),
        )

    def estimate_dram_us(self, size_bytes: Numbers, access_count: Numbers = 1) -> Numbers:
        """Return the time to transfer `size_bytes`. In one access, every core transfers one tile."""
        return size_bytes / self.dram_bytes_per_us + access_count * self.dram_latency_us

    def estimate_ring_us(self, size_bytes: Numbers, tile_count: Numbers, cores: Numbers) -> Numbers:
        """Return the time for each of `cores` cores to receive the tiles of a stream that the other cores loaded."""
        return (size_bytes / self.ring_bytes_per_us + tile_count * self.hop_us) * (cores - 1) / cores

    def estimate_vector_us(self, flops: Numbers) -> Numbers:
        """Return the time for `flops` vector operations that are divided equally among all the cores."""
        return flops / self.cores / self.vector_ops_per_us
