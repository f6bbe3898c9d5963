-- _replay_nodes, with what only the pricing of fixes needs.
CREATE VIEW _priced_nodes AS
SELECT _replay_nodes.*, is_matmul IS NOT NULL AS is_expert
FROM _replay_nodes
LEFT JOIN (SELECT capture, kernel_id, is_matmul FROM _expert_kernels) USING (capture, kernel_id)
