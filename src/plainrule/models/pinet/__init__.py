"""PINet (Tang et al. 2023, doi 10.1145/3584371.3613000), on plain arrays.

`settings`, `scoring` and `results` work without PyTorch. The other modules need the extra `pinet`.
"""
