"""The pages that the tests run, each with stand-ins for the files that its reader would bring.

A stand-in is a file or folder of the shared data, named by text; one of this repository, named by a `Path`; or a
function that is given the shared data's folder and returns the file's text.
"""

from pathlib import Path

ROOT = Path(__file__).parents[2]

BERT = {"subjects/bert": "freesurfer/bert"}
OASIS = {"oasis1.csv": "oasis/oasis1.csv"}

PAGES = {
    "README.md": BERT | OASIS,
    "docs/compiling.md": {},
    "docs/inputs.md": {},
    "docs/language.md": {},
    "docs/python.md": {},
    "docs/radiologist.md": BERT,
    "docs/reports.md": {},
    "docs/travel.md": {
        "oasis1.csv": "oasis/oasis1.csv",
        "fcon1000.csv": "tables/fcon1000.csv",
        "2024.csv": lambda _: "id,age,sex,eTIV,left_hippocampus\n1,70.5,F,1400000,3500\n",
        "2026.csv": lambda _: "id,age,sex,eTIV,left_hippocampus\n1,72.5,F,1400000,3100\n",
    },
    "docs/tutorial.md": BERT,
}
