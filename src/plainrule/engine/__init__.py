"""A rule set and a case give a trace."""
