"""Units, machines and their parametrisations: pure functions of arrays."""
