"""Black boxes and readable learners on the same folds."""
