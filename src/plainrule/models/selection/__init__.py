"""Evolutionary search for a few columns that classify well (García-Gutiérrez et al. 2022)."""
