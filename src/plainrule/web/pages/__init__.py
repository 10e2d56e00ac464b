"""The pages, a module for each of the user's jobs."""
