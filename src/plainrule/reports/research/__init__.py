"""A researcher's documents: the review of a cohort, a selection of columns, and a comparison of models."""
