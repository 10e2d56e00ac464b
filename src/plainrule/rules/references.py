"""Checks what a file's statements refer to: sources, names in sentences, recommendations and examples."""

from collections.abc import Iterable

from plainrule.rules import syntax as s
from plainrule.rules.calendar import DAYS, MONTHS, YEARS
from plainrule.rules.checker import Checker
from plainrule.rules.names import PLACEHOLDER, RESERVED, spelling_key
from plainrule.rules.populations import check_reference
from plainrule.rules.problems import MAX_PROBLEMS, MistakeError, Problem
from plainrule.rules.units import DATE, PERCENT, Unit, convert, unit_named
from plainrule.words import suggest

_LONGEST_YEARS = 100


def check_references(file: s.RuleFile, checker: Checker, damaged: frozenset[str]) -> None:
    _check_declarations(file, checker.problems)
    sources = {source.name for source in file.all(s.Source)} | damaged
    blocks = {block.name: block for block in file.all(s.Block)}
    placed: list[tuple[s.Statement | s.Rule, str | None]] = [
        (item, getattr(item, "each", None)) for item in file.statements
    ]
    for item, level in [*placed, *((rule, block.each) for block in blocks.values() for rule in block.rules)]:
        if len(checker.problems) >= MAX_PROBLEMS:
            return
        for cited in getattr(item, "cites", ()):
            if cited.name not in sources:
                remedy = suggest(cited.name, sources, f'add `source {cited.name} "..."`')
                checker.problems.append(Problem(cited.span, f"there is no source `{cited.name}`", remedy))
        for name in _names_mentioned(item):
            with checker.noting():
                checker.scope.type_of(name)
                checker.levels.check_reads([] if name in getattr(item, "targets", ()) else [name], level)
        for advice in getattr(item, "recommendations", ()):
            with checker.noting():
                _check_recommendation(advice, level, checker)
        with checker.noting():
            _check_by_kind(item, blocks, checker)
    for position, reference in enumerate(file.all(s.Reference)):
        with checker.noting():
            if position:
                raise MistakeError(reference.span, "a file has one `reference`", "put all groups under the first")
            check_reference(reference, checker.scope)
    prevalence = file.header.prevalence
    if prevalence and not (unit_named(prevalence.unit) == PERCENT and 0 < prevalence.value < 100):
        checker.problems.append(Problem(prevalence.span, "a prevalence is a percentage", "write it like `30 %`"))


def _check_by_kind(item: s.Statement | s.Rule, blocks: dict[str, s.Block], checker: Checker) -> None:
    match item:
        case s.Promise():
            _check_promise(item, checker)
        case s.Input(margin=s.Name() as margin):
            _check_margin(margin, checker)
        case s.Chart():
            _check_chart(item.subject, checker)
        case s.Example():
            _check_example(item, blocks, checker)


def _check_recommendation(advice: s.Recommendation, level: str | None, checker: Checker) -> None:
    years = []
    for time in advice.within or ():
        unit = unit_named(time.unit, 2)
        whole = MONTHS if unit in (MONTHS, YEARS) else DAYS
        if unit.dimension != DAYS.dimension or (advice.after and convert(time.value, unit, whole) % 1):
            raise MistakeError(
                time.span, "this is not a time in whole days or months", "write it like `in 6 to 12 months`"
            )
        years.append(convert(time.value, unit, YEARS))
    if years and not years[0] <= years[1] <= _LONGEST_YEARS:
        raise MistakeError(
            advice.span, f"this time is out of order, or over {_LONGEST_YEARS} years", "put the earlier first"
        )
    if after := advice.after:
        checker.levels.check_reads([after], level)
        if checker.scope.type_of(after) != DATE:
            raise MistakeError(after.span, f"`{after.name}` is not a date", "count from an input that `is a date`")


def _check_promise(promise: s.Promise, checker: Checker) -> None:
    if any(isinstance(term, s.Aggregate) for term in s.walk(promise.when)):
        raise MistakeError(promise.span, "a promise cannot read a list", "name what it needs with `define`")
    checker.levels.check_reads([term for term in s.walk(promise.when) if isinstance(term, s.Name)], None)
    checker.condition(promise.when)


def _check_margin(margin: s.Name, checker: Checker) -> None:
    if checker.scope.type_of(margin) != PERCENT or margin.name not in checker.scope.inputs:
        raise MistakeError(margin.span, f"`{margin.name}` is not an input in %", "name one that is")
    checker.levels.check_reads([margin], None)


def _check_chart(subject: s.Name, checker: Checker) -> None:
    checker.scope.formula(subject)
    declared = checker.levels.lists.get(checker.levels.each.get(subject.name, ""))
    if not (declared and declared.order):
        remedy = "chart a number that is `for each` item of a list `in order of` a date"
        raise MistakeError(subject.span, f"`{subject.name}` has no course to draw", remedy)


def _names_mentioned(item: s.Statement | s.Rule) -> list[s.Name]:
    if not isinstance(item, s.Rule | s.Require):
        return []
    placeholders = [match[1] for match in PLACEHOLDER.finditer(item.say or "") if match[1] is not None]
    written = {name.name: name.span for name in item.placeholders}
    return [*(s.Name(name, span=written.get(name, item.span)) for name in placeholders), *getattr(item, "targets", ())]


def _check_declarations(file: s.RuleFile, problems: list[Problem]) -> None:
    values: list[s.Input | s.Name] = [
        *file.all(s.Input),
        *(s.Name(name, span=item.span) for name, item in file.computed),
    ]
    # Of two with one name, the later is blamed, and that must not be an imported one.
    written = {item.span for item in file.statements}
    values.sort(key=lambda item: (item.span in written, item.span))
    blocks = file.all(s.Block)
    named = file.all(s.Source), file.all(s.Require), file.all(s.Promise)
    for group in (values, *named, *(block.rules for block in blocks)):
        problems += _repeats(((item.name, item.name, item.span) for item in group), "is declared twice")
    # Two inputs that differ only in spelling would read one column.
    columns = (
        (spelling_key(item.name), item.name, item.span) for item in {i.name: i for i in file.all(s.Input)}.values()
    )
    problems += _repeats(columns, "differs from another input only in letter case or underscores")
    decisions = [block.name for block in blocks if block.kind is s.Kind.DECIDE]
    taken = RESERVED | {f"{name}_{suffix}" for name in decisions for suffix in ("rule", "needs", "reason")}
    for item in values:
        if item.name in taken:
            message = f"`{item.name}` is a word of the language or a column of the results"
            problems.append(Problem(item.span, message, "choose another name"))


def _repeats(names: Iterable[tuple[str, str, s.Span]], fault: str) -> list[Problem]:
    seen, problems = set(), []
    for key, name, span in names:
        if key in seen:
            problems.append(Problem(span, f"`{name}` {fault}", "give each its own name"))
        seen.add(key)
    return problems


def _check_example(example: s.Example, blocks: dict[str, s.Block], checker: Checker) -> None:
    _check_given(example.given, None, checker)
    levels, latest = checker.levels, set[str | None]([None])
    for item in example.items:
        with checker.noting():
            word = next(
                (found.item for found in levels.lists.values() if found.name == item.name and item.id is None),
                item.name,
            )
            levels.check_item(word, item.span)
            if (outer := levels.lists[word].each) not in latest:
                raise MistakeError(item.span, f"a {word} belongs to a {outer}", f"give a {outer} above it")
            latest.add(word)
            _check_given(item.given, word, checker)
    for expected in example.expectations:
        with checker.noting():
            _check_expectation(expected, blocks.get(expected.name), checker)


def _check_given(values: tuple[s.Given, ...], level: str | None, checker: Checker) -> None:
    checker.problems += _repeats(((item.name, item.name, item.span) for item in values), "is given twice")
    for given in values:
        if given.name not in checker.scope.inputs:
            remedy = suggest(given.name, checker.scope.inputs, "an example gives values to inputs only")
            checker.problems.append(Problem(given.span, f"`{given.name}` is not an input", remedy))
        elif (item := checker.levels.each.get(given.name)) != level:
            remedy = f'write `given {item} "1" with {given.name} ...`' if item else "give it on a line of its own"
            checker.problems.append(Problem(given.span, f"`{given.name}` belongs to the {item or 'patient'}", remedy))


def _check_expectation(expected: s.Expectation, block: s.Block | None, checker: Checker) -> None:
    path = checker.levels.path(checker.levels.each.get(expected.name))
    if path != [item for item, _ in expected.of]:
        whose = "".join(f' of {item} "1"' for item in path)
        message = f"`{expected.name}` belongs to {f'each {path[0]}' if path else 'the patient'}"
        raise MistakeError(expected.span, message, f"write `expect {expected.name}{whose} is ...`")
    name, value = s.Name(expected.name, span=expected.span), expected.value
    kind = checker.scope.type_of(name)
    if isinstance(value, str) and value != s.UNDETERMINED:
        checker.scope.check_category(name, value, expected.span)
    if isinstance(value, s.Number) and isinstance(kind, Unit):
        checker.scope.test(s.Comparison(name, s.Relation.EQUAL, value))
    if block is None and (expected.rule or isinstance(value, tuple)):
        raise MistakeError(expected.span, f"`{expected.name}` has no rules", "expect a value with `is`")
    for need in set(expected.needs) - {found.name for found in checker.levels.lists.values()}:
        checker.scope.type_of(s.Name(need, span=expected.span))
