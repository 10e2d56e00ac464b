"""Gets a cohort ready for a classifier that takes only numbers, and reviews it without changing it."""
