"""One SQL file per derived table or advisor rule, and the runner."""
