"""Two real clinical scans of one patient, a man of 19, 81 days apart, through the app and the real segmenter."""

import time

from plainrule.workflows import log
from tests.web.clinic import beside, filled_in, uploads, words


def test_a_real_pair_of_scans_is_compared_and_shows_no_change(nurse, data):
    now, before = (uploads([data / "scans" / f"ms12-study{number}.nii.gz"]) for number in (2, 1))
    typed = {"patient_id": "S-12", "input-age": "19", "input-sex": "male", "same": "yes"}
    page = nurse.send("/new/dementia-volumetry/scan", typed | {"files": now, "earlier": before, "interval": "81"})
    assert "with its unit" in beside(page, "interval")
    page = nurse.post(page.request.path, filled_in(page) | {"interval": "81 days"})
    assert "S-12 A scan that was chosen here Measuring" in words(nurse.get("/"))
    while "<progress" in (page := nurse.get(page.request.path)).text:
        time.sleep(0.2)

    said = ["nothing changed by more than measurement error", "ms12-study1", "The slices are thick (3 mm axial)"]
    assert [text for text in said if text not in words(page)] == []
    assert "To sign 1 Failed or held up 0 Under way 0" in words(nurse.get("/"))
    (logged,) = log.search()
    assert round(logged.case.previous.years * 365.25) == 81
    later, earlier = (records[0].cells for records in (logged.case.records, logged.case.previous.records))
    hippocampi = [[cell for header, cell in cells.items() if "_hippocampus" in header] for cells in (later, earlier)]
    # A young adult's hippocampi are 3 to 5.5 mL each, and in twelve weeks only measurement error can move them.
    assert len(hippocampi[0]) == 2
    assert all(3000 < one < 5500 and abs(one / other - 1) < 0.06 for one, other in zip(*hippocampi, strict=True))
    assert not log.replay().problems
