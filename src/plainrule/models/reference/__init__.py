"""Summaries of the cohort behind a rule set, and the test of a new batch against them. Only numpy is imported."""
