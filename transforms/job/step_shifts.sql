-- step_shifts: one row per rank that numbers its steps differently from most.
SELECT DISTINCT run, rank, step - own_step AS shift FROM _rank_steps WHERE step != own_step
