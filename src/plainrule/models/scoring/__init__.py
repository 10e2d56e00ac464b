"""What `select` and `compare` share: the black boxes, the measures, and repeated folds with valid intervals."""
