"""Names and shapes that differ in a few digits are never taken for each other."""

# DuckDB's `hash` gives ten pairs of these one value.
SHAPES = [f"1,32,1,{length};1,32,{length},128" for length in range(1, 129)]


def test_each_kernel_keeps_its_own_shapes_and_flops(run_transform):
    kernels = [
        {"kind": "compute", "name": "mm", "op_type": "BatchMatMul", "start_ns": 10 * place}
        | {"duration_ns": 5, "input_shapes": shapes, "output_shapes": "1,32,1,128"}
        for place, shapes in enumerate(SHAPES)
    ]
    found = run_transform("kernel_details", "input_shapes, flops", _kernels=kernels)
    assert found == [(shapes, 2 * 32 * length * 128) for length, shapes in enumerate(SHAPES, 1)]


def test_the_hash_of_a_text_tells_any_two_changed_digits_apart(session_with):
    session = session_with()
    session.need(["_text_hash"])
    texts = """
        SELECT DISTINCT repeat('x', lead) || one || repeat('y', gap) || other || 'z' AS text
        FROM range(16) a(lead), range(16) b(gap), range(30) c(one), range(30) d(other)
    """
    counts = f"SELECT count(*), count(DISTINCT _text_hash(text)) FROM ({texts})"
    ((distinct, hashes),) = session.execute(counts).fetchall()
    assert hashes == distinct > 200_000
