-- One row per phase of a server.
FROM of_run('phase_statistics') ORDER BY steps DESC, phase
