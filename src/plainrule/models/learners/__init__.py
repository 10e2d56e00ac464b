"""The estimators. Each drafts the logic of a rule file, and predicts by running what was written."""
