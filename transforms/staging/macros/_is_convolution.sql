-- Whether the op type is a convolution, or one of its gradients.
CREATE MACRO _is_convolution(op_type) AS
    coalesce(regexp_matches(op_type, '^(Depthwise)?Conv[23]D|^aten::\w*conv(olution|_depthwise2d)'), false)
