"""Turns a cohort into the arrays that the search takes, and the formula that it finds into the logic of a rule file."""
