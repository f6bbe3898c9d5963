-- One row per cell of the heat map: the slowest link between two blocks of ranks. A block is one
-- rank until there are more than 64.
WITH named AS (
    FROM of_run('link_health') WHERE dst_rank IS NOT NULL
),

scale AS (
    SELECT
        count(DISTINCT member) AS members,
        if(members <= 64, 1, 2 ** ceil(log2((max(member) + 1) / 64)))::BIGINT AS block
    FROM (SELECT unnest([rank, dst_rank]) AS member FROM named)
)

SELECT
    block,
    rank // block * block AS src_block,
    dst_rank // block * block AS dst_block,
    rank, dst_rank, link_type, gb_per_s, ratio
FROM named, scale
QUALIFY row_number() OVER (PARTITION BY src_block, dst_block ORDER BY ratio, rank, dst_rank) = 1
ORDER BY src_block, dst_block
