-- Whether a task is a run of its kernel. In a group, the row without a context only wraps the real ones.
CREATE MACRO _is_run(group_kind, context_id) AS
    group_kind IN ('regular', 'static_graph') OR (group_kind IN ('mix', 'ffts') AND context_id IS NOT NULL)
