"""Questions about every possible case. z3 says "never"; only a run of the engine says "here is one"."""
