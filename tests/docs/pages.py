"""The pages that the tests run, each with stand-ins for the files that its reader would bring.

A stand-in is a file or folder of the shared data, named by text; one of this repository, named by a `Path`; or a
function that is given the shared data's folder and returns the file's text.
"""

from pathlib import Path

ROOT = Path(__file__).parents[2]

PAGES = {
    "README.md": {},
    "docs/compiling.md": {},
    "docs/inputs.md": {},
    "docs/language.md": {},
    "docs/python.md": {},
    "docs/reports.md": {},
    "docs/tutorial.md": {"subjects/bert": "freesurfer/bert"},
}
