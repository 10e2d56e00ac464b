import pytest

from tests.reports.documents import run_on_pdf


@pytest.fixture(scope="session")
def pdf_pages(system):
    """The text of each page of a PDF, as Poppler reads it."""
    program = system("pdftotext")
    return lambda pdf: run_on_pdf(program, pdf, "-layout").split("\f")[:-1]
