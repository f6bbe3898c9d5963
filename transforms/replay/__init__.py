"""The model of a step: who waits for whom. `docs/replay.md` explains it.

`nodes` reads some steps into arrays. `dependencies`, `launches` and `collectives` work out what
each node waited for, and `model` joins that into one graph, which `dag` solves for any `Scenario`.
`suspects`, `fixes` and `pricing` use it to say what a fix gives back.
"""
