"""Explainable decision support."""
