-- One row per problem that belongs to no run, so that no run's page shows it.
SELECT severity, message, path FROM problems ANTI JOIN runs USING (job) ORDER BY ALL
