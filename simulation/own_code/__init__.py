"""Studies that a user writes as a Python file."""
