"""Carries a rule set to another site or tool, by corrections measured on that site's healthy controls."""
