"""A patient's report in the forms that a PACS or a health record takes.

`dicom` and `fhir` are imported by name, since the first takes a second to load.
"""
