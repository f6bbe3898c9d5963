"""Find captures, and read each format into the same Arrow tables. `format` is the interface."""
