"""Measures written rule sets on cases that had no part in them."""
