"""One file for each derived table, macro and advisor rule, and the engine that runs them."""
