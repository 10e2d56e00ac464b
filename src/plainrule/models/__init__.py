"""Frames and arrays give a rule set."""
