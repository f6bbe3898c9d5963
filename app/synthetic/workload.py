"""The operators of a small transformer: their shapes, and what each costs on a healthy chip."""

from dataclasses import dataclass, replace
from functools import cache
from math import prod

from .hardware import MEMORY_BYTES_PER_NS, MISSING, PEAK_FLOPS_PER_NS

SEQUENCE = 4096
HIDDEN = 4096
HEADS = 32
FEED_FORWARD = 11264
VOCABULARY = 32768

_ELEMENT_BYTES = {"DT_BF16": 2, "FLOAT": 4, "INT32": 4, "INT64": 8, "BOOL": 1}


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


ACTIVATION = Tensor((SEQUENCE, 1, HIDDEN))
TOKENS = Tensor((1, SEQUENCE), "INT64")

_ABSENT = Tensor(())
_MASK = Tensor((2048, 2048), "BOOL")


def vector(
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


def linear(
    features_in: int, features_out: int, tokens: int = SEQUENCE
) -> tuple[Operator, Operator, Operator]:
    """Return the forward product, and those for the gradients of the input and of the weight."""
    before, after = Tensor((tokens, features_in)), Tensor((tokens, features_out))
    weight = Tensor((features_out, features_in))
    return (
        _matmul("MatMulV3", before, weight, after, inner=features_in),
        _matmul("MatMulV3", after, weight, before, inner=features_out),
        _matmul("MatMulV2", after, before, weight, inner=tokens),
    )


def swiglu(features: int, tokens: int = SEQUENCE) -> tuple[Operator, Operator]:
    """Return the forward and the backward operator."""
    gates, gated = Tensor((tokens, 2 * features)), Tensor((tokens, features))
    return (
        vector("npu::npu_swiglu", "SwiGlu", (gates,), (gated,)),
        vector("npu::npu_swiglu_backward", "SwiGluGrad", (gated, gates), (gates,)),
    )


def attention(heads: int) -> tuple[Operator, Operator]:
    """Return the forward and the backward operator over some of the model's heads."""
    width = HIDDEN * heads // HEADS
    part = Tensor((SEQUENCE, 1, width))
    qkv = part, part, part
    softmax = Tensor((1, heads, SEQUENCE, 8), "FLOAT")
    causal_flops = 2 * SEQUENCE * SEQUENCE * width
    return (
        _attention(
            "npu::npu_fusion_attention",
            "FlashAttentionScore",
            (*qkv, _ABSENT, _ABSENT, _ABSENT, _MASK, _ABSENT),
            (softmax, softmax, _ABSENT, part),
            causal_flops,
        ),
        _attention(
            "npu::npu_fusion_attention_grad",
            "FlashAttentionScoreGrad",
            (*qkv, part, _MASK, softmax, softmax, _ABSENT, part, _ABSENT),
            (*qkv, _ABSENT),
            round(2.5 * causal_flops),
        ),
    )


def _attention(
    framework_op: str,
    op_type: str,
    inputs: tuple[Tensor, ...],
    outputs: tuple[Tensor, ...],
    flops: int,
) -> Operator:
    healthy_ns = flops / (PEAK_FLOPS_PER_NS * 0.35)
    api = f"aclnn{op_type}"
    return Operator(framework_op, api, op_type, "MIX_AIC", inputs, outputs, flops, healthy_ns)


def renamed(operator: Operator, framework_op: str, op_type: str, task_type: str) -> Operator:
    """Return another operator that does the same work."""
    api = f"aclnn{op_type}"
    return replace(
        operator, framework_op=framework_op, api=api, op_type=op_type, task_type=task_type
    )
