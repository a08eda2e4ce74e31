"""A seeded fault run. docs/faults.md says what it injects and what it checks."""
