"""What a table holds: its predictors as the inputs of a rule file, its classes, its people, and its leaks."""
