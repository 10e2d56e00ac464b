"""A two-page PDF with Typst, against WeasyPrint printing our own HTML of the same report.

Every report is another patient's. WeasyPrint takes its fastest path: finished HTML in, plain PDF out.
"""

import resource
import subprocess
import sys
from itertools import count, islice
from pathlib import Path

from measuring import Ratio, race
from synthetic_report import synthetic_report

from plainrule.reports.html import render_html
from plainrule.reports.pdf import render_pdf

ROUNDS, BATCH = 7, 5
COLD = "from synthetic_report import synthetic_report; report = synthetic_report(0); "
COLD_TYPST = COLD + "from plainrule.reports.pdf import render_pdf; render_pdf(report)"
COLD_WEASYPRINT = COLD + (
    "from plainrule.reports.html import render_html; import weasyprint; "
    "weasyprint.HTML(string=render_html(report)).write_pdf()"
)


def warm() -> Ratio:
    import weasyprint

    reports = [synthetic_report(number) for number in range(ROUNDS * BATCH)]
    documents, pages = iter(reports), iter([render_html(report) for report in reports])
    ours, theirs = race(
        lambda: [render_pdf(document) for document in islice(documents, BATCH)],
        lambda: [weasyprint.HTML(string=page).write_pdf() for page in islice(pages, BATCH)],
        rounds=ROUNDS,
        per=BATCH,
    )
    return Ratio("A warm two-page PDF", "WeasyPrint", ours, theirs, target=10)


def cold() -> Ratio:
    def run(program: str) -> None:
        subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parent, check=True)

    ours, theirs = race(lambda: run(COLD_TYPST), lambda: run(COLD_WEASYPRINT))
    return Ratio("Starting Python and a first PDF", "WeasyPrint", ours, theirs, target=2)


def memory() -> str:
    numbers, peaks = count(1000), []
    for more in (100, 400, 500):
        for number in islice(numbers, more):
            render_pdf(synthetic_report(number))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peaks.append(f"{peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB")
    return f"Peak memory after 100, 500 and 1,000 reports: {', '.join(peaks)}"


if __name__ == "__main__":
    # Memory comes first, before WeasyPrint raises the peak.
    print(memory())
    print(warm())
    print(cold())
