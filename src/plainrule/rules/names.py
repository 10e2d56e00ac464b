"""Which words can be names, and when two spellings mean the same."""

import re
import unicodedata
from collections.abc import Collection

STATEMENT_WORDS = frozenset(
    {"format", "ruleset", "source", "validation", "input", "require", "define", "table", "likelihood"}
    | {"decide", "findings", "score", "example", "norm", "reference"}
)
CLAUSE_WORDS = STATEMENT_WORDS | frozenset(
    {"title", "use", "caution", "limit", "measured", "prevalence", "origin", "parent", "note", "figure", "row"}
    | {"outcome", "rule", "otherwise", "when", "gives", "then", "adds", "say", "probabilities", "support", "cite"}
    | {"given", "expect", "ages", "median", "spread", "skew", "scaled", "corrected", "widened", "uncertainty"}
    | {"group", "summary", "trend"}
)
STATEMENT_WORDS_2 = STATEMENT_WORDS | {"import", "list", "chart", "bands", "never"}
CLAUSE_WORDS_2 = (
    CLAUSE_WORDS | STATEMENT_WORDS_2 | {"based", "code", "recommend", "at", "above", "below", "for", "first"}
)
RESERVED = frozenset(
    {"and", "or", "not", "is", "above", "below", "at", "one", "missing", "about", "undetermined", "nothing"}
    | {"when", "then", "otherwise", "needing", "case"}
)
KEYWORDS = (
    CLAUSE_WORDS
    | RESERVED
    | frozenset({"as", "by", "coded", "error", "for", "from", "has", "in", "of", "plausible", "to", "interval", "per"})
)

PLACEHOLDER = re.compile(r"\{\{|\}\}|\{\s*([^{}]*?)\s*\}")
"""`{name}` in a `say` line, or a doubled brace that stands for itself."""

_SEPARATORS = re.compile(r"[\s._\-\u2010-\u2015]+")


def spelling_key(name: str) -> str:
    """What is left of a name without its letter case, spaces, dots, hyphens and underscores.

    >>> spelling_key("Left-Hippocampus") == spelling_key("left hippocampus")
    True
    """
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", name).casefold())


def identifier(text: str) -> str:
    """A name that a rule file can use, made from any text.

    >>> [identifier(text) for text in ["MDVP:Fo(Hz)", "3rd-Ventricle", "When"]]
    ['mdvp_fo_hz', 'x3rd_ventricle', 'when_']
    """
    name = re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", text).lower()).strip("_")
    if not re.match(r"[^\W\d]", name):
        return f"x{name}"
    return f"{name}_" if name in RESERVED else name


def lacking_for_each(name: str, declared: Collection[str]) -> str:
    """The remedy if a word in capitals, in this name or in a declared one, looks meant to stand for several words.

    >>> lacking_for_each("SIDE_lobe", ["age", "left_lobe", "right_lobe"])
    'to repeat this, add the line `for each SIDE in left, right` under the name of its rule or statement'
    """
    line = "add the line `for each {} in {}` under"
    for variable, pattern in _variables(name):
        words = dict.fromkeys(found[1] for other in declared if (found := re.fullmatch(pattern, other)))
        if len(words) > 1 or name == variable == "SIDE":
            repeat = line.format(variable, "left, right" if name == variable else ", ".join(list(words)[:8]))
            return f"to repeat this, {repeat} the name of its rule or statement"
    for other in declared:
        for variable, pattern in _variables(other):
            if other != variable and (found := re.fullmatch(pattern, name)):
                words_meant = "left, right" if found[1] in ("left", "right") else f"{found[1]}, ..."
                return f"{line.format(variable, words_meant)} `{other}`, where that is declared"
    return ""


def _variables(name: str) -> list[tuple[str, str]]:
    """Each word in capitals, with a pattern for the names that it could stand for. Its group is that word."""
    parts = name.split("_")
    patterns = ["[a-z][a-z_]*?" if len(part) > 1 and part.isupper() else re.escape(part) for part in parts]
    return [
        (part, "_".join([*patterns[:at], f"({patterns[at]})", *patterns[at + 1 :]]))
        for at, part in enumerate(parts)
        if len(part) > 1 and part.isupper() and (len(parts) > 1 or part == "SIDE")
    ]
