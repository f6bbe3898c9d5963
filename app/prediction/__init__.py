"""What a run's step would take after a change, by replaying it."""
