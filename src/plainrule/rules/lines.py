"""Splits a rule file into lines and parses each alone, so that every mistake in a file is found in one go."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import cache_from_source
from itertools import accumulate
from pathlib import Path

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from plainrule.rules.names import CLAUSE_WORDS, CLAUSE_WORDS_2, RESERVED
from plainrule.rules.problems import MistakeError
from plainrule.rules.syntax import Span
from plainrule.words import listed, suggest

MAX_LINE_CHARACTERS = 100_000
MAX_NESTING = 50

_STRING = r'"(?:[^"\\\n]|\\.)*'
_CODE = re.compile(rf'(?:[^"#]+|{_STRING}"?)*+')
_CONTINUES = re.compile(rf'\s*(?:(?:and|or|as)\b(?!\s+has\b)|[+*/^),]|-(?![\d.]+\s+has\b)|{_STRING}"\s*$)')
_UNFINISHED = re.compile(r"(?:[,+*/^(-]|\b(?:and|or|as))$")
_TERMINALS = {
    "NAME": "a name",
    "SLUG": "a name or version",
    "UNIT": "a unit",
    "NUMBER": "a number",
    "STRING": "text in double quotes",
    "DATE": "a date such as 2026-01-31",
    "$END": "the end of the line",
}
_SYMBOLS = {">=": "is at least", "<=": "is at most", "!=": "is not", "==": "is", ">": "is above", "<": "is below"}
_SYMBOLS |= {"=": "is", "≥": "is at least", "≤": "is at most", "&": "and", "|": "or", "×": "*", "−": "-"}
_BORROWED = {"if": "when", "elif": "when", "else": "otherwise", "default": "otherwise", "return": "then"}
_JOINERS = re.compile(rf'{_STRING}"|[()]|\bor\b|\band\b')


@dataclass(frozen=True, slots=True)
class Line:
    """A line with those that continue it. Comments are blanked out of `code`, so that offsets still hold."""

    code: str
    offset: int
    comments: tuple[str, ...]
    format: int = 1

    @property
    def span(self) -> Span:
        return Span(self.offset + len(self.code) - len(self.code.lstrip()), self.offset + len(self.code.rstrip()))


def split_lines(text: str) -> Iterator[Line]:
    """The lines of `text`, each with the comments above and beside it. The last has only the closing comments."""
    parts: list[str] = []
    comments: list[str] = []
    waiting: list[str] = []
    start = offset = 0
    unfinished = False
    for physical in text.split("\n"):
        code = physical if "#" not in physical else _CODE.findall(physical)[0]
        comment = [physical[len(code) :].rstrip()] if physical[len(code) :].startswith("#") else []
        code = code.ljust(len(physical)) if comment else physical
        if not code.strip():
            waiting += comment
        else:
            if not (parts and (unfinished or _CONTINUES.match(code))):
                if any(part.strip() for part in parts):
                    yield Line("\n".join(parts), start, tuple(comments))
                parts, comments, start = [], [], offset
            comments += waiting + comment
            waiting, unfinished = [], bool(_UNFINISHED.search(code.rstrip()[-5:]))
        if parts or code.strip():
            parts.append(code)
        offset += len(physical) + 1
    if parts:
        yield Line("\n".join(parts), start, tuple(comments))
    yield Line("", len(text), tuple(waiting))


@cache
def _parser(format: int = 1) -> Lark:
    parts = ("grammar.lark", "grammar2.lark")[:format]
    grammar = "\n".join(Path(__file__).with_name(part).read_text(encoding="utf-8") for part in parts)
    # Building the tables would take a third of a short command. They are kept beside this module's bytecode, where
    # only those who could change the program can change them.
    tables = Path(cache_from_source(__file__)).with_name(f"grammar{format}.tables")
    return Lark(grammar, parser="lalr", start="line", cache=str(tables))


def _needs_format_2(line: Line) -> bool:
    try:
        return line.format == 1 and bool(_parser(2).parse(line.code))
    except (UnexpectedToken, UnexpectedCharacters):
        return False


def needs_format_2(span: Span, what: str = "this line") -> MistakeError:
    return MistakeError(span, f"{what} needs format 2", "make `format 2` the first line")


def parse_line(line: Line) -> list[Tree[Token]]:
    """The clauses on one line."""
    if len(line.code.strip()) > MAX_LINE_CHARACTERS:
        message = f"this line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
        raise MistakeError(line.span, message, "name its parts with `define`")
    if line.code.count("(") > MAX_NESTING:
        brackets = re.findall(r"[()]", re.sub(rf'{_STRING}"', "", line.code))
        if max(accumulate(1 if bracket == "(" else -1 for bracket in brackets), default=0) > MAX_NESTING:
            raise too_deep(line.span)
    try:
        clauses = _parser(line.format).parse(line.code).children
    except (UnexpectedToken, UnexpectedCharacters) as error:
        raise (needs_format_2(line.span) if _needs_format_2(line) else _explain(error, line)) from None
    if "\n" in line.code.rstrip() and "or" in line.code:
        _check_grouping(line)
    return [clause for clause in clauses if isinstance(clause, Tree)]


def _check_grouping(line: Line) -> None:
    """`and` binds tighter than `or`, but a line break at an `and` tells a reader the opposite."""
    levels: list[dict[str, int]] = [{}]
    for match in _JOINERS.finditer(line.code):
        word, level = match[0], levels[-1]
        if word in ("(", ")"):
            levels = [*levels, {}] if word == "(" else levels[:-1]
        elif word == "or" or (word == "and" and _is_at_break(line.code, match.start(), match.end())):
            level[word] = line.offset + match.start()
        if len(level) == 2:
            remedy = "add brackets, as in `(a or b) and c` or `a or (b and c)`"
            message = "this `and` could apply to both sides of the `or`, or to one"
            raise MistakeError(Span(level["and"], level["and"] + len("and")), message, remedy)


def _is_at_break(code: str, start: int, end: int) -> bool:
    while code[start - 1].isspace():
        start -= 1
    while code[end].isspace():
        end += 1
    return "\n" in code[start:end]


def too_deep(span: Span) -> MistakeError:
    message = f"this is nested more deeply than the limit of {MAX_NESTING} levels"
    return MistakeError(span, message, "name its parts with `define`")


def _explain(error: UnexpectedToken | UnexpectedCharacters, line: Line) -> MistakeError:
    first = line.code.split()[0]
    openings = CLAUSE_WORDS if line.format == 1 else CLAUSE_WORDS_2
    if first not in openings and " has " not in line.code:
        span = Span(line.span.start, line.span.start + len(first))
        remedy = "start the line with a keyword such as `input`, `rule` or `when`, or with `#` for a comment"
        meant = _BORROWED.get(first.lower().rstrip(":"), first)
        return MistakeError(span, f"a line cannot start with `{first[:40]}`", suggest(meant, openings, remedy))
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        span = Span(line.span.end, line.span.end + 1)
        return MistakeError(span, "the line ends too soon", _expected(error.accepts or error.expected, "", line, None))
    position = error.pos_in_stream or 0
    rest = line.code[position:]
    found = re.findall(rf'{_STRING}"|\w+|[<>=!]=|\S', rest)[0]
    span = Span(line.offset + position, line.offset + position + len(found))
    if found in _SYMBOLS:
        return MistakeError(span, f"`{found}` is not part of the language", f"write `{_SYMBOLS[found]}`")
    if found[0] in "\"“”'" and not re.match(r'"([^"\\\n]|\\["\\])*"', rest):
        remedy = 'put text between straight double quotes on one line; inside it, write \\" and \\\\'
        return MistakeError(span, "this text is not quoted properly", remedy)
    if re.match(r"\d,\d", line.code[position - 1 : position + 2]):
        return MistakeError(span, "a number cannot hold a comma", "write `6800` or `2.9`")
    expected = (error.accepts or error.expected) if isinstance(error, UnexpectedToken) else error.allowed
    return MistakeError(span, f"`{found[:40]}` is not expected here", _expected(expected, found, line, position))


def _shorthand(terminals: set[str], found: str, before: str) -> str | None:
    """The remedy for a condition that leaves out what a speaker would."""
    before = " ".join(before[-400:].split())
    ranged = r"(\w+) is (?:(?! is ).)* (and|or) (?:is )?((?:not )?(?:above|below|at))(?: (least|most))?\b(?!.* is )"
    if match := re.search(ranged, f"{before} {found}"):
        name, joiner, *relation = filter(None, match.groups())
        return f"repeat the name: `{joiner} {name} is {' '.join(relation)} ...`"
    if "IS" not in terminals or found not in ("", ")", "and", "or", *CLAUSE_WORDS):
        return None
    if match := re.search(r'(\w+ is(?: not)?) (\w+|"[^"]*") or (\w+)$', before):
        return f"write `{match[1]} one of {match[2]}, {match[3]}`"
    if match := re.search(r"(?:\b(?:when|and|or|not) |\( ?)([^\W\d]\w*)$", before):
        return f"say what it should be, as in `{match[1]} is yes` or `{match[1]} is above 0`"
    return None


def _expected(terminals: set[str], found: str, line: Line, position: int | None) -> str:
    if line.format > 1 and re.search(r"\bis\s+(not\s+)?between\b", line.code):
        return "write it like `age is between 65 years and 74 years`"
    if re.search(r"\bis\s+(not\s+)?(greater|less|more|over|under|between|equal|higher|lower)\b", line.code):
        return "compare with `is above`, `is at least`, `is below`, `is at most` or `is`"
    if line.code.count("(") != line.code.count(")"):
        return "every `(` needs its `)`"
    if remedy := _shorthand(terminals, found, line.code[:position]):
        return remedy
    if found in RESERVED and "NAME" in terminals:
        return f"`{found}` is a word of the language: choose another name"
    words = {_spelling(terminal, line.format) for terminal in terminals if terminal not in _TERMINALS}
    if "$END" in terminals:
        words -= CLAUSE_WORDS
    choices = [f"`{word}`" for word in sorted(words)] + [text for name, text in _TERMINALS.items() if name in terminals]
    return suggest(found, words, f"expected {listed(choices, 'or')}")


def _spelling(terminal: str, format: int) -> str:
    pattern = _parser(format).get_terminal(terminal).pattern
    return pattern.value if pattern.type == "str" else terminal.strip("_").replace("_", " ").lower()
