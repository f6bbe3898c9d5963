-- One row per step that a capture did not mark: taken from a peer, or else inferred.
CREATE VIEW _given_steps AS
SELECT *, 'peers' AS source FROM _borrowed_steps UNION ALL BY NAME FROM _inferred_steps
