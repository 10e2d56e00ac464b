"""Names inputs so that each reads its own column and no other."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, count

from plainrule.cohorts.columns import Column
from plainrule.cohorts.roles import usual_name
from plainrule.engine.headers import HeaderMatcher
from plainrule.rules import syntax as s
from plainrule.rules.names import KEYWORDS, identifier, spelling_key


def fresh_name(wanted: str, taken: Iterable[str]) -> str:
    """`wanted`, with a number after it if another name or a word of the language is spelt alike.

    >>> fresh_name("age", ["Age", "age_2"])
    'age_3'
    """
    keys = {spelling_key(name) for name in taken}
    tries = chain([wanted], (f"{wanted.rstrip('_')}_{number}" for number in count(2)))
    return next(name for name in tries if spelling_key(name) not in keys and name not in KEYWORDS)


def named_inputs(columns: Sequence[Column], headers: Sequence[str], reserved: Iterable[str]) -> list[s.Input]:
    """An input for each column, followed by one for each other header that those would read by mistake."""
    taken = list(reserved)
    stems = Counter(spelling_key(usual_name(header)) for header in headers)

    def named(header: str, declared: s.Input) -> s.Input:
        usual = usual_name(header)
        contested = stems[spelling_key(usual)] > 1
        wanted = identifier(header) if contested else usual
        taken.append(fresh_name(f"{wanted}_" if wanted in KEYWORDS else wanted, taken))
        declared = replace(declared, name=taken[-1])
        return (
            declared
            if not contested and HeaderMatcher([declared], 2).match(header)
            else replace(declared, column=header)
        )

    inputs = [named(column.header, column.declared) for column in columns]
    present, matcher = {column.header for column in columns}, HeaderMatcher(inputs, 2)
    for header in headers:
        if header not in present and (mistaken := matcher.match(header)):
            reason = s.Comment(f"# Not used. Declared so that it is not taken for {mistaken[0][0].name}.", "input")
            inputs.append(replace(named(header, s.Input("", tool=s.ANY_TOOL, comments=(reason,))), column=header))
    return inputs
