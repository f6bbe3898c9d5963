-- One row per call that replays a GPU's graph. On an NPU, the kernels' model_id shows a graph.
CREATE VIEW _graph_launches AS
SELECT DISTINCT capture, connection_id, true AS launches_graph FROM host_calls WHERE contains(name, 'GraphLaunch')
