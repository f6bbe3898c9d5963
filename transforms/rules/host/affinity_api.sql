-- title: Some PyTorch ops have a fused NPU version
-- needs: framework_calls
-- vendors: ascend
-- frameworks: pytorch
-- advice: Try the torch_npu function or optimizer named, and check that the loss stays the same.
--   The match is by op names alone, so read the code first.
-- Each op gets a letter, which turns the outermost aten ops of a thread into one long word. A
-- sequence that can be fused is then a regular expression over that word.
WITH letters (op, letter) AS (
    VALUES
        ('add', 'a'), ('chunk', 'c'), ('slice', 'c'), ('dropout', 'd'), ('reciprocal', 'e'),
        ('masked_fill_', 'f'), ('masked_fill', 'f'), ('gelu', 'g'), ('sigmoid', 'h'),
        ('index_select', 'i'), ('cat', 'k'), ('layer_norm', 'l'), ('mul', 'm'), ('neg', 'n'),
        ('contiguous', 'o'), ('pow', 'p'), ('rsqrt', 'q'), ('argsort', 'r'), ('softmax', 's'),
        ('permute', 't'), ('transpose', 't'), ('silu', 'u'), ('reshape', 'v'), ('view', 'v'),
        ('matmul', 'x'), ('sum', 'y'), ('reduce_sum', 'y'), ('group_norm', 'z'), ('mean', 'M')
),

patterns (since_cann, fused, pattern) AS (
    VALUES
        ('6.3.RC2', 'npu_confusion_transpose', 'to?v|vo?t'),
        ('6.3.RC2', 'fast_gelu', 'g'),
        ('6.3.RC2', 'npu_scaled_masked_softmax', 'sm?[fa]'),
        ('6.3.RC2', 'clip_grad_norm_fused_', 'aem'),
        ('7.0.RC1', 'npu_fusion_attention', 'xa?m?[fa]?sd?x'),
        ('7.0.RC1', 'npu_rotary_mul', 'cnkm{0,2}a'),
        ('7.0.0', 'npu_rms_norm', 'p?M?a?qm'),
        ('7.0.0', 'npu_swiglu', 'c(?:um|hmm)'),
        ('8.0.RC1', 'npu_geglu', 'cgm'),
        ('8.0.RC1', 'npu_group_norm_silu', 'zu'),
        ('8.0.RC1', 'addmm', 'mma'),
        ('8.0.RC1', 'npu_add_layer_norm', 'al'),
        ('8.0.RC3', 'npu_matmul_add', 'xa'),
        ('8.0.RC3', 'npu_moe_token_permute', 'rri'),
        ('8.0.RC3', 'npu_moe_token_unpermute', 'imy')
),

outermost AS (
    SELECT capture, thread_id, start_ns, coalesce(letter, '.') AS letter
    FROM framework_calls
    LEFT JOIN letters ON name = 'aten::' || op
    WHERE starts_with(name, 'aten::')
    QUALIFY end_ns > coalesce(max(end_ns) OVER (
        PARTITION BY capture, thread_id ORDER BY start_ns, duration_ns DESC
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ), 0)
),

words AS (
    SELECT capture, string_agg(letter, '' ORDER BY start_ns) AS word
    FROM outermost
    GROUP BY capture, thread_id
),

matches AS (
    SELECT capture, since_cann, fused, sum(len(regexp_extract_all(word, pattern))) AS places
    FROM words, patterns
    GROUP BY ALL

    UNION ALL

    SELECT capture, '6.3.RC2', 'NpuFused' || name[16:-6], count(*)
    FROM framework_calls
    WHERE starts_with(name, 'Optimizer.step#') AND name[16:-6] IN (
        'SGD', 'Adam', 'AdamW', 'AdamP', 'Adadelta', 'Lamb', 'BertAdam', 'RMSprop', 'RMSpropTF'
    )
    GROUP BY capture, name
)

SELECT
    capture,
    'Calls that could be fused: '
        || string_agg(format('{} ({})', fused, places), ', ' ORDER BY places DESC, fused)
        || '.' AS evidence
FROM matches
JOIN _captures USING (capture)
WHERE places > 0 AND coalesce(version_key(cann_version) >= version_key(since_cann), true)
GROUP BY capture
