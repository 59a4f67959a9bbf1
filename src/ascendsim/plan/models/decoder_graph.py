"""The operators of a decoder on one chip, fused and sharded as in serving engines."""

from ascendsim.plan.models.decoder_config import Decoder, Experts, Heads, LatentHeads, Layer
from ascendsim.plan.models.stages import ShardingError, Stage, StageBuilder, Workload
from ascendsim.plan.operations import count_bytes
from ascendsim.support.rounding import ceil_div


def count_active_experts(experts: Experts, tokens: int) -> int:
    """Return the mean number of experts that receive at least one of `tokens` tokens, with uniform random routing."""
    return round(experts.total * (1 - (1 - experts.per_token / experts.total) ** tokens))


class _DecoderStageBuilder(StageBuilder):
    """Builds one stage of `decoder`. Each instance is used for a single `build_` call."""

    def __init__(self, decoder: Decoder, workload: Workload) -> None:
        super().__init__(workload)
        self.decoder = decoder
        self.family = decoder.family
        self.hidden_size = decoder.hidden_size
        self.vocabulary_shard = ceil_div(decoder.vocabulary_size, workload.tp)  # padded to equal parts

    def _add_norm(self, name: str, adds_residual: bool = True) -> None:
        norm = "LayerNorm" if self.family.layer_norm else "RMSNorm"
        parameters = 2 * self.hidden_size if self.family.layer_norm else self.hidden_size
        self.add_vector_op(name, f"add, {norm}" if adds_residual else norm, self.hidden_size, parameters)

    def _add_standard_attention(self, heads: Heads, window: int | None) -> None:
        tp = self.workload.tp
        width = heads.width
        query_heads = self.get_shard_size(heads.query_heads, "the attention heads")
        if heads.kv_heads % tp and tp % heads.kv_heads:
            raise ShardingError(
                f"tp = {tp} is neither a divisor nor a multiple of the key-value heads ({heads.kv_heads})"
            )
        kv_heads = ceil_div(heads.kv_heads, tp)  # with more chips than heads, each chip has a replica of one head
        self.add_linear("qkv projection", self.hidden_size, (query_heads + 2 * kv_heads) * width, heads.qkv_bias)
        if heads.qk_norm and self.family.qk_norm_spans_heads:
            total_width = (heads.query_heads + heads.kv_heads) * width
            self.add_collective("qk norm", total_width, is_reduction=False)
            self.add_vector_op("qk norm", "RMSNorm", total_width, parameters=total_width)
        elif heads.qk_norm:
            rows = self.workload.tokens * (query_heads + kv_heads)
            self.add_vector_op("qk norm", "RMSNorm", width, parameters=2 * width, rows=rows)
        if not self.family.learned_positions:
            self.add_vector_op("rope", "RoPE", (query_heads + kv_heads) * width)
        self.add_vector_op("cache write", "copy", 2 * kv_heads * width)
        self.add_attention(query_heads, kv_heads, width, width, window, soft_cap=heads.soft_cap)
        if self.family.sinks:
            self.update_last_step(parameters=query_heads, weight_bytes=count_bytes(query_heads, self.dtype))
        self.add_linear("output projection", query_heads * width, self.hidden_size, heads.output_bias)

    def _add_latent_attention(self, heads: LatentHeads) -> None:
        """Every chip computes and caches the whole latent. Prefill expands it; decode attends to it directly."""
        query_heads = self.get_shard_size(heads.query_heads, "the attention heads")
        rank = heads.kv_rank
        key_width = heads.nope_width + heads.rope_width
        latent_width = rank + heads.rope_width
        self.add_linear("latent projection", self.hidden_size, heads.query_rank + latent_width, heads.bias)
        if heads.query_rank:
            self.add_vector_op("q latent norm", "RMSNorm", heads.query_rank, parameters=heads.query_rank)
        self.add_linear("q projection", heads.query_rank or self.hidden_size, query_heads * key_width)
        self.add_vector_op("kv latent norm", "RMSNorm", rank, parameters=rank)
        self.add_vector_op("rope", "RoPE", (query_heads + 1) * heads.rope_width)
        self.add_vector_op("cache write", "copy", latent_width)
        if self.workload.phase == "prefill":
            self.add_linear("kv expansion", rank, query_heads * (heads.nope_width + heads.value_width))
            self.add_attention(query_heads, query_heads, key_width, heads.value_width)
            self.update_last_step(cache_bytes=self.workload.tokens * count_bytes(latent_width, self.dtype))
        else:
            self.add_linear("q into latent", heads.nope_width, rank, batch=query_heads)
            self.add_attention(query_heads, 1, latent_width, rank, values_in_keys=True)
            self.add_linear("v from latent", rank, heads.value_width, batch=query_heads)
        self.add_linear("output projection", query_heads * heads.value_width, self.hidden_size, heads.bias)

    def _add_mlp(
        self, name: str, width: int, rows: int = 0, batch: int = 1, experts: tuple[int, int] | None = None
    ) -> None:
        width = self.get_shard_size(width, f"the {name} width")
        bias = self.decoder.mlp_bias
        up_name, up_width = ("gate and up", 2 * width) if self.family.gated else ("up", width)
        self.add_linear(f"{name} {up_name}", self.hidden_size, up_width, bias, rows=rows, batch=batch, experts=experts)
        self.add_vector_op(f"{name} activation", self.decoder.activation, width, rows=rows * batch)
        self.add_linear(f"{name} down", width, self.hidden_size, bias, rows=rows, batch=batch, experts=experts)

    def _add_experts(self, experts: Experts) -> None:
        """Each chip has a slice of every expert, so no token is sent to another chip."""
        routed_rows = self.workload.tokens * experts.per_token
        active_experts = count_active_experts(experts, self.workload.tokens)
        self.add_linear("router", self.hidden_size, experts.total, bias=self.family.router_bias, quantized=False)
        self.add_vector_op("top-k", "softmax", experts.total)
        self.add_vector_op("dispatch", "copy", self.hidden_size, rows=routed_rows)
        rows_per_expert = ceil_div(routed_rows, active_experts)
        self._add_mlp("expert", experts.width, rows_per_expert, active_experts, (experts.total, experts.per_token))
        self.add_vector_op(
            "combine", "weighted sum", self.hidden_size, rows=routed_rows, rows_per_output=experts.per_token
        )
        if experts.has_shared_gate:
            self.add_linear("shared MLP weight", self.hidden_size, 1, quantized=False)
        if experts.shared_width:
            self._add_mlp("shared MLP", experts.shared_width)
            self.add_vector_op("shared MLP add", "add", self.hidden_size)

    def _finish_sublayer(self, name: str) -> None:
        self.add_collective(name, self.hidden_size)
        if self.family.output_norms:
            self._add_norm(f"{name} output norm", adds_residual=False)

    def build_layer(self, layer: Layer, repeats: int) -> Stage:
        """Return the stage for `repeats` layers of the kind `layer`."""
        self._add_norm("attention norm")
        if isinstance(self.decoder.heads, LatentHeads):
            self._add_latent_attention(self.decoder.heads)
        else:
            self._add_standard_attention(self.decoder.heads, layer.window)
        self._finish_sublayer("attention")
        self._add_norm("MLP norm")
        if layer.experts:
            self._add_experts(layer.experts)
        else:
            self._add_mlp("MLP", layer.mlp_width)
        self._finish_sublayer("MLP")
        name = "MoE layer" if layer.experts else "dense layer"
        return Stage(f"{name}, window {layer.window}" if layer.window else name, repeats, self.steps)

    def build_embedding(self) -> Stage:
        """Return the stage before the layers."""
        self.add_vector_op("embedding", "copy", self.hidden_size, parameters=self.vocabulary_shard * self.hidden_size)
        self.add_collective("embedding", self.hidden_size)
        if self.family.learned_positions:
            parameters = self.decoder.max_positions * self.hidden_size
            self.add_vector_op("position embedding", "add", self.hidden_size, parameters)
        return Stage("embedding", 1, self.steps)

    def build_head(self) -> Stage:
        """Return the stage after the layers. It computes logits only for the last token of each sequence."""
        rows = self.workload.batch
        self._add_norm("final norm")
        self.add_linear("LM head", self.hidden_size, self.vocabulary_shard, rows=rows, quantized=False)
        if self.decoder.has_tied_embeddings:
            self.update_last_step(parameters=0, weight_bytes=0)
        if self.decoder.logit_soft_cap:
            self.add_vector_op("logit soft cap", "soft cap", self.vocabulary_shard, rows=rows)
        self.add_collective("logits", self.vocabulary_shard * self.workload.tp, is_reduction=False, rows=rows)
        return Stage("head", 1, self.steps)


def build_stages(decoder: Decoder, workload: Workload) -> list[Stage]:
    """Return the embedding, each distinct layer and the head of `decoder`, as one chip runs them for `workload`."""
    embedding = _DecoderStageBuilder(decoder, workload).build_embedding()
    layers = [
        _DecoderStageBuilder(decoder, workload).build_layer(layer, count)
        for layer, count in decoder.layer_counts.items()
    ]
    return [embedding, *layers, _DecoderStageBuilder(decoder, workload).build_head()]
