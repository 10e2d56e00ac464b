"""Prints HTML to PDF with WeasyPrint, which is how a clinic's own template becomes a PDF."""

import io
from contextlib import redirect_stdout

from plainrule.errors import PlainruleError

# WeasyPrint knows no MathML, and would run a fraction's two parts together as if they were one number.
_FORMULAS_AS_TEXT = """
.equation math { display: none }
.equation span::before { content: attr(data-text); white-space: pre-wrap }
"""


def print_html(html: str) -> bytes:
    """PDF/A-2b, the same bytes for the same page on one machine. Only `data:` URLs are read: no file, no network."""
    try:
        # When Pango is absent, WeasyPrint prints its own advice before it raises.
        with redirect_stdout(io.StringIO()):
            import weasyprint
    except OSError as error:
        raise PlainruleError(
            "WeasyPrint needs the system library Pango, which was not found\n"
            "  help: install it (`apt install libpango-1.0-0 libpangoft2-1.0-0`, `brew install pango`, or MSYS2's "
            "on Windows), or use the default PDF engine, which needs no library"
        ) from error
    page = weasyprint.HTML(string=html, url_fetcher=weasyprint.URLFetcher(allowed_protocols={"data"}))
    pdf: bytes = page.write_pdf(pdf_variant="pdf/a-2b", stylesheets=[weasyprint.CSS(string=_FORMULAS_AS_TEXT)])
    return pdf
