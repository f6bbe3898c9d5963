"""One rank's share of the transformer: what it runs in a layer, and where it meets its peers."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from .workload import (
    ACTIVATION,
    FEED_FORWARD,
    HEADS,
    HIDDEN,
    SEQUENCE,
    TOKENS,
    VOCABULARY,
    Operator,
    Tensor,
    attention,
    linear,
    renamed,
    swiglu,
    vector,
)

_EXPERTS_PER_TOKEN = 2
_ROUTED = Tensor((_EXPERTS_PER_TOKEN * SEQUENCE, HIDDEN))
_GAIN = Tensor((HIDDEN,))

_RESIDUAL = vector("aten::add", "Add", (ACTIVATION, ACTIVATION), (ACTIVATION,))
_NORM = vector("npu::npu_rms_norm", "RmsNorm", (ACTIVATION, _GAIN), (ACTIVATION,))
_NORM_BACKWARD = vector(
    "npu::npu_rms_norm_backward",
    "RmsNormGrad",
    (ACTIVATION, ACTIVATION, _GAIN),
    (ACTIVATION, _GAIN),
)
_PERMUTE = vector("npu::npu_moe_token_permute", "MoeTokenPermute", (ACTIVATION,), (_ROUTED,))
_UNPERMUTE = vector("npu::npu_moe_token_unpermute", "MoeTokenUnpermute", (_ROUTED,), (ACTIVATION,))
_DISPATCH = renamed(
    _PERMUTE, "npu::npu_moe_distribute_dispatch_v2", "MoeDistributeDispatchV2", "MIX_AIV"
)
_COMBINE = renamed(
    _UNPERMUTE, "npu::npu_moe_distribute_combine_v2", "MoeDistributeCombineV2", "MIX_AIV"
)

EMBEDDING = vector(
    "aten::embedding", "GatherV2", (Tensor((VOCABULARY, HIDDEN)), TOKENS), (ACTIVATION,)
)
LOSS = vector("aten::mean", "ReduceMean", (ACTIVATION,), (Tensor((1,), "FLOAT"),))


@dataclass(frozen=True, slots=True)
class Collective:
    """Communication that the next kernel waits for: an op, or a part of `kernel`."""

    role: str
    pattern: Literal["all_reduce", "all_to_all"]
    elements: int
    kernel: Operator | None = None


@dataclass(frozen=True, slots=True)
class Experts:
    """A pass through a rank's own experts, whose work depends on the tokens that they get."""

    features: int
    backward: bool
    padded: bool  # dispatch kernels fill a buffer of a fixed size, so no shape shows the load


Work = Operator | Collective | Experts
_Passes = tuple[tuple[Work, ...], tuple[Work, ...]]  # forward and backward


@dataclass(frozen=True, slots=True)
class Model:
    forward: tuple[Work, ...]
    backward: tuple[Work, ...]
    zero_gradients: Operator
    update: Operator
    parameters: int  # of one layer
    expert_parameters: int  # those among them that belong to its experts

    @property
    def op_types(self) -> set[str]:
        operators = [self.zero_gradients, self.update, EMBEDDING, LOSS]
        for work in self.forward + self.backward:
            if isinstance(work, Experts):
                operators += expert_operators(work, 1.0)
            elif isinstance(work, Operator):
                operators.append(work)
            elif work.kernel:
                operators.append(work.kernel)
        return {operator.op_type for operator in operators}


@cache
def build_model(shards: int, mc2: bool, has_experts: bool, dispatch_kernels: bool) -> Model:
    """Return the model of a rank that holds one of `shards` tensor-parallel parts."""
    attend, attend_backward = _attention_block(shards, mc2)
    if has_experts:
        feed, feed_backward = _expert_block(shards, dispatch_kernels)
    else:
        feed, feed_backward = _dense_block(shards, mc2)
    feed_parameters = 3 * HIDDEN * FEED_FORWARD // shards
    parameters = 4 * HIDDEN * HIDDEN // shards + feed_parameters
    weights, moment = Tensor((parameters,)), Tensor((parameters,), "FLOAT")
    state = weights, moment, moment, weights
    return Model(
        forward=(_NORM, *attend, _RESIDUAL, _NORM, *feed, _RESIDUAL),
        backward=(*feed_backward, _NORM_BACKWARD, *attend_backward, _NORM_BACKWARD),
        zero_gradients=vector("aten::zero_", "ZerosLike", (weights,), (weights,)),
        update=vector("npu::npu_apply_adam_w", "ApplyAdamWV2", state, ()),
        parameters=parameters,
        expert_parameters=feed_parameters if has_experts else 0,
    )


@cache
def expert_operators(experts: Experts, load: float) -> tuple[Operator, ...]:
    """Return the kernels of experts that get `load` times their even share of the tokens."""
    tokens = max(1, round(_ROUTED.shape[0] * (1 if experts.padded else load)))
    up, *up_backward = map(_grouped, linear(HIDDEN, 2 * experts.features, tokens))
    gate, gate_backward = swiglu(experts.features, tokens)
    down, *down_backward = map(_grouped, linear(experts.features, HIDDEN, tokens))
    kernels = (
        (*down_backward, gate_backward, *up_backward) if experts.backward else (up, gate, down)
    )
    if not experts.padded:
        return kernels
    return tuple(
        replace(kernel, flops=round(kernel.flops * load), healthy_ns=kernel.healthy_ns * load)
        for kernel in kernels
    )


def _grouped(product: Operator) -> Operator:
    return renamed(product, "npu::npu_grouped_matmul", "GroupedMatmul", "AI_CORE")


def _attention_block(shards: int, mc2: bool) -> _Passes:
    qkv, qkv_input, qkv_weight = linear(HIDDEN, 3 * HIDDEN // shards)
    attend, attend_backward = attention(HEADS // shards)
    projection, *projection_backward = linear(HIDDEN // shards, HIDDEN)
    return (
        (qkv, attend, *_summed(projection, shards, mc2)),
        (*projection_backward, attend_backward, *_summed(qkv_input, shards, mc2), qkv_weight),
    )


def _dense_block(shards: int, mc2: bool) -> _Passes:
    features = FEED_FORWARD // shards
    up, up_input, up_weight = linear(HIDDEN, 2 * features)
    gate, gate_backward = swiglu(features)
    down, *down_backward = linear(features, HIDDEN)
    return (
        (up, gate, *_summed(down, shards, mc2)),
        (*down_backward, gate_backward, *_summed(up_input, shards, mc2), up_weight),
    )


def _expert_block(shards: int, dispatch_kernels: bool) -> _Passes:
    features = FEED_FORWARD // _EXPERTS_PER_TOKEN // shards
    exchange = Collective("exp", "all_to_all", _ROUTED.elements)
    there: tuple[Work, ...] = (_PERMUTE, exchange)
    back: tuple[Work, ...] = (exchange, _UNPERMUTE)
    if dispatch_kernels:
        there, back = (replace(exchange, kernel=_DISPATCH),), (replace(exchange, kernel=_COMBINE),)
    if shards > 1:
        back += (Collective("tp", "all_reduce", ACTIVATION.elements),)
    return (
        (*there, Experts(features, backward=False, padded=dispatch_kernels), *back),
        (*there, Experts(features, backward=True, padded=dispatch_kernels), *back),
    )


def _summed(product: Operator, shards: int, mc2: bool) -> tuple[Work, ...]:
    """Return a product of which each shard computes a term, and the all-reduce that adds them."""
    if shards == 1:
        return (product,)
    total = Collective("tp", "all_reduce", ACTIVATION.elements)
    if not mc2:
        return product, total
    kernel = renamed(product, "npu::npu_mm_all_reduce_base", "MatmulAllReduce", "MIX_AIC")
    return (replace(total, kernel=kernel),)
