"""FLOPs and bytes from shapes."""

import pytest

# Each case is an op type, its input shapes, its output shapes, its FLOPs, and further columns.
CASES = [
    ("MatMulV2", "2,3;3,5;5", "2,5", 2 * 2 * 3 * 5, {}),
    ("MatMulV3", "3,2;5,3", "2,5", 2 * 2 * 3 * 5, {}),
    ("MatMul", "32,16;4,1,16,16", "32,64", 2 * 32 * 16 * 64, {"input_formats": "ND;FRACTAL_NZ"}),
    ("BatchMatMulV2", "7,2,3;3,5", "7,2,5", 7 * 2 * 2 * 3 * 5, {}),
    ("GroupedMatmul", "10,3;4,3,5", "10,5", 2 * 10 * 3 * 5, {}),
    ("GroupedMatmulSwigluQuant", "10,3;4,3,8", "10,4;10", 2 * 10 * 3 * 8, {}),
    ("QuantBatchMatmulV3", "2,32;32,64;64", "2,64", 2 * 2 * 32 * 64, {}),
    ("WeightQuantBatchMatmulV2", "2,32;32,8;64", "2,64", 2 * 2 * 32 * 64, {}),  # 8 weights in one
    ("TransposeBatchMatMul", "7,2,3;7,3,5", "2,7,5", 7 * 2 * 2 * 3 * 5, {}),
    ("MatmulAllReduce", "2,3;3,5", "2,5", 2 * 2 * 3 * 5, {}),
    ("AllGatherMatmul", "2,3;3,5", "8,5", 2 * 8 * 3 * 5, {}),
    ("aten::addmm", "5;2,3;3,5;;", None, 2 * 2 * 3 * 5, {}),
    ("aten::bmm", "7,2,3;7,3,5", None, 7 * 2 * 2 * 3 * 5, {}),
    # 2 heads, 16 queries and keys, heads of 4. A causal mask halves it.
    ("FlashAttentionScore", "16,1,8;16,1,8;16,1,8", "1,2,16,8", 2 * 2 * 16 * 16 * (4 + 4), {}),
    ("FusedInferAttentionScore", "16,2,4;16,2,4;16,2,4", "16,2,4", 2 * 16 * 16 * (4 + 4), {}),
    ("aten::_flash_attention_forward", "1,16,2,4;1,16,2,4;1,16,2,4", None, 2 * 16 * 16 * 8, {}),
    ("PromptFlashAttention", "1,2,16,4;1,2,16,4;1,2,16,4", "1,2,16,4", 2 * 2 * 16 * 16 * 8, {}),
    # The 16 tokens are 4 packed sequences.
    (
        "FlashAttentionScore",
        "16,2,4;16,2,4;16,2,4;4;4",
        "16,2,8",
        4 * 2 * 2 * 4 * 4 * (4 + 4),
        {"input_data_types": "DT_BF16;DT_BF16;DT_BF16;INT64;INT64"},
    ),
    # 3 requests of one query, each with at most 5 blocks of 128 keys.
    (
        "PagedAttention",
        "3,2,4;99,128,2,4;99,128,2,4;3,5",
        "3,2,4",
        3 * 2 * 2 * 5 * 128 * (4 + 4),
        {"input_data_types": "DT_BF16;DT_BF16;DT_BF16;INT32"},
    ),
    # A batch of 2, from 3 channels to 6 with a 3 x 3 filter, giving 5 x 5 places.
    ("Conv2D", "2,3,7,7;6,3,3,3", "2,6,5,5", 2 * 2 * 25 * 162, {"output_formats": "NCHW"}),
    ("Conv2DTranspose", "4;2,6,5,5;6,3,3,3", "2,3,7,7", 2 * 2 * 25 * 162, {}),
    ("aten::cudnn_convolution_transpose", "2,6,5,5;6,3,3,3", None, 2 * 2 * 25 * 162, {}),
    ("aten::convolution_backward", "2,3,7,7;2,6,5,5;6,3,3,3", None, 2 * 2 * 2 * 25 * 162, {}),
    ("aten::convolution_backward", "2,6,5,5;2,3,7,7;6,3,3,3", None, 2 * 2 * 2 * 25 * 162, {}),
    ("Add", "2,3;2,3", "2,3", None, {}),
]


def cost(session_with, column, op_type, inputs, outputs, **more):
    described = {"op_type": op_type, "input_shapes": inputs, "output_shapes": outputs}
    session = session_with(_kernels=[{"kind": "compute"} | described | more])
    session.need(["_kernel_costs"])
    return session.records("FROM _kernel_costs")[0][column]


@pytest.mark.parametrize(("op_type", "inputs", "outputs", "flops", "more"), CASES)
def test_flops_come_from_shapes(session_with, op_type, inputs, outputs, flops, more):
    assert cost(session_with, "flops", op_type, inputs, outputs, **more) == pytest.approx(flops)


def test_bytes_are_those_of_all_tensors_but_absent_ones(session_with):
    types = {"input_data_types": "DT_BF16;FLOAT;INT64", "output_data_types": "FLOAT"}
    assert cost(session_with, "tensor_bytes", "Add", "2,3;;4", "2,3", **types) == 12 + 32 + 24


def test_two_int4_weights_share_a_byte(session_with):
    types = {"input_data_types": "INT4", "output_data_types": "INT8"}
    assert cost(session_with, "tensor_bytes", "Cast", "10", "10", **types) == 5 + 10
