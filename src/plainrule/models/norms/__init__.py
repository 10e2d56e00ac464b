"""Norms by age, sex and head size, fitted to healthy controls."""
