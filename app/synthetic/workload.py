"""The operators of a small transformer: their shapes, and what each costs on a healthy chip."""

from dataclasses import dataclass
from functools import cache
from math import prod

from .hardware import MEMORY_BYTES_PER_NS, MISSING, PEAK_FLOPS_PER_NS

SEQUENCE = 4096
HIDDEN = 4096
HEADS = 32
FEED_FORWARD = 11264
VOCABULARY = 32768
LAYER_PARAMETERS = 4 * HIDDEN * HIDDEN + 3 * HIDDEN * FEED_FORWARD

_ELEMENT_BYTES = {"DT_BF16": 2, "FLOAT": 4, "INT64": 8, "BOOL": 1}


@dataclass(frozen=True, slots=True)
class Tensor:
    """An input or an output. With no shape it is an optional one that was left out."""

    shape: tuple[int, ...]
    data_type: str = "DT_BF16"

    @property
    def elements(self) -> int:
        return prod(self.shape) if self.shape else 0

    @property
    def size(self) -> int:
        return self.elements * _ELEMENT_BYTES[self.data_type]


@cache
def describe(tensors: tuple[Tensor, ...]) -> tuple[str, str, str]:
    """Return shapes, data types and formats as the vendor spells them, literal quotes included."""
    if not tensors:
        return MISSING, MISSING, MISSING
    shapes = ";".join(",".join(map(str, tensor.shape)) for tensor in tensors)
    data_types = ";".join(tensor.data_type for tensor in tensors)
    return f'"{shapes}"', data_types, ";".join("ND" for _ in tensors)


@dataclass(frozen=True, slots=True)
class Operator:
    framework_op: str
    api: str
    op_type: str
    task_type: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    flops: int
    healthy_ns: float

    @property
    def kernel_name(self) -> str:
        return f"{self.api}_{self.op_type}_{self.op_type}"


def _vector(
    framework_op: str, op_type: str, inputs: tuple[Tensor, ...], outputs: tuple[Tensor, ...]
) -> Operator:
    moved = sum(tensor.size for tensor in inputs + outputs)
    healthy_ns = 3000 + moved / MEMORY_BYTES_PER_NS
    api = f"aclnn{op_type}"
    return Operator(framework_op, api, op_type, "AI_VECTOR_CORE", inputs, outputs, 0, healthy_ns)


def _matmul(op_type: str, left: Tensor, right: Tensor, product: Tensor, inner: int) -> Operator:
    flops = 2 * product.elements * inner
    efficiency = 0.68 if op_type == "MatMulV3" else 0.62
    healthy_ns = flops / (PEAK_FLOPS_PER_NS * efficiency)
    tensors = (left, right), (product,)
    return Operator("aten::matmul", "aclnnMatmul", op_type, "AI_CORE", *tensors, flops, healthy_ns)


def _linear(features_in: int, features_out: int) -> tuple[Operator, Operator, Operator]:
    """Return the forward product, and those for the gradients of the input and of the weight."""
    before, after = Tensor((SEQUENCE, features_in)), Tensor((SEQUENCE, features_out))
    weight = Tensor((features_out, features_in))
    return (
        _matmul("MatMulV3", before, weight, after, inner=features_in),
        _matmul("MatMulV3", after, weight, before, inner=features_out),
        _matmul("MatMulV2", after, before, weight, inner=SEQUENCE),
    )


def _attention(
    framework_op: str,
    op_type: str,
    inputs: tuple[Tensor, ...],
    outputs: tuple[Tensor, ...],
    passes: float,
) -> Operator:
    causal_forward_flops = 2 * SEQUENCE * SEQUENCE * HIDDEN
    flops = round(causal_forward_flops * passes)
    healthy_ns = flops / (PEAK_FLOPS_PER_NS * 0.35)
    api = f"aclnn{op_type}"
    return Operator(framework_op, api, op_type, "MIX_AIC", inputs, outputs, flops, healthy_ns)


ACTIVATION = Tensor((SEQUENCE, 1, HIDDEN))
TOKENS = Tensor((1, SEQUENCE), "INT64")
_ABSENT = Tensor(())
_GAIN = Tensor((HIDDEN,))
_MASK = Tensor((2048, 2048), "BOOL")
_SOFTMAX = Tensor((1, HEADS, SEQUENCE, 8), "FLOAT")
_GATES = Tensor((SEQUENCE, 2 * FEED_FORWARD))
_GATED = Tensor((SEQUENCE, FEED_FORWARD))
_WEIGHTS = Tensor((LAYER_PARAMETERS,))
_MOMENT = Tensor((LAYER_PARAMETERS,), "FLOAT")
_QKV = (ACTIVATION, ACTIVATION, ACTIVATION)

_qkv, *_qkv_backward = _linear(HIDDEN, 3 * HIDDEN)
_projection, *_projection_backward = _linear(HIDDEN, HIDDEN)
_up, *_up_backward = _linear(HIDDEN, 2 * FEED_FORWARD)
_down, *_down_backward = _linear(FEED_FORWARD, HIDDEN)
_residual = _vector("aten::add", "Add", (ACTIVATION, ACTIVATION), (ACTIVATION,))
_norm = _vector("npu::npu_rms_norm", "RmsNorm", (ACTIVATION, _GAIN), (ACTIVATION,))
_norm_backward = _vector(
    "npu::npu_rms_norm_backward",
    "RmsNormGrad",
    (ACTIVATION, ACTIVATION, _GAIN),
    (ACTIVATION, _GAIN),
)

LAYER_FORWARD = (
    _norm,
    _qkv,
    _attention(
        "npu::npu_fusion_attention",
        "FlashAttentionScore",
        (*_QKV, _ABSENT, _ABSENT, _ABSENT, _MASK, _ABSENT),
        (_SOFTMAX, _SOFTMAX, _ABSENT, ACTIVATION),
        passes=1,
    ),
    _projection,
    _residual,
    _norm,
    _up,
    _vector("npu::npu_swiglu", "SwiGlu", (_GATES,), (_GATED,)),
    _down,
    _residual,
)
LAYER_BACKWARD = (
    *_down_backward,
    _vector("npu::npu_swiglu_backward", "SwiGluGrad", (_GATED, _GATES), (_GATES,)),
    *_up_backward,
    _norm_backward,
    *_projection_backward,
    _attention(
        "npu::npu_fusion_attention_grad",
        "FlashAttentionScoreGrad",
        (*_QKV, ACTIVATION, _MASK, _SOFTMAX, _SOFTMAX, _ABSENT, ACTIVATION, _ABSENT),
        (*_QKV, _ABSENT),
        passes=2.5,
    ),
    *_qkv_backward,
    _norm_backward,
)
ZERO_GRADIENTS = _vector("aten::zero_", "ZerosLike", (_WEIGHTS,), (_WEIGHTS,))
EMBEDDING = _vector(
    "aten::embedding", "GatherV2", (Tensor((VOCABULARY, HIDDEN)), TOKENS), (ACTIVATION,)
)
LOSS = _vector("aten::mean", "ReduceMean", (ACTIVATION,), (Tensor((1,), "FLOAT"),))
LAYER_UPDATE = _vector(
    "npu::npu_apply_adam_w", "ApplyAdamWV2", (_WEIGHTS, _MOMENT, _MOMENT, _WEIGHTS), ()
)

OP_TYPES = frozenset(
    operator.op_type
    for operator in (*LAYER_FORWARD, *LAYER_BACKWARD, ZERO_GRADIENTS, EMBEDDING, LOSS, LAYER_UPDATE)
)
