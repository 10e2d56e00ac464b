"""`check` proves a `never` statement, or shows a case that breaks it."""

import pytest

from plainrule import RuleSet, check
from plainrule.audit.results import Concern
from plainrule.rules import RuleError

FILE = """format 2
ruleset sample version 1.0.0
input a, plausible 0 to 10
input b, plausible 0 to 10, if available
define total as a + b
decide verdict
  {order}
  rule tiny
    when a is below 1
    then urgent
  rule low
    when a is below 2 or (b is not missing and total is below {cutoff})
    then abnormal
  otherwise
    then normal
never reassured
  when verdict is normal and total is below 5
"""


def checked(cutoff, order=""):
    return check(RuleSet.parse(FILE.format(cutoff=cutoff, order=order)))


def test_a_promise_that_holds_is_proved():
    result = checked(5)
    assert (result.passed, result.promises) == (True, ("reassured",))


def test_a_broken_promise_is_a_fault_with_its_case():
    result = checked(4.99)
    (fault,) = result.faults
    trace = result.rules.evaluate(fault.witness.case)
    assert (fault.concern, result.promises, trace.category("verdict")) == (Concern.BROKEN_PROMISE, (), "normal")
    assert 4.99 <= trace.number("total") < 5


def test_a_promise_is_checked_like_any_condition():
    with pytest.raises(RuleError, match="totl"):
        RuleSet.parse(FILE.format(cutoff=5, order="").replace("and total is below 5\n", "and totl is below 5\n"))


@pytest.mark.parametrize(("order", "advised"), [("", True), ("first rule wins", False)])
def test_an_order_that_is_meant_draws_no_advice(order, advised):
    text = FILE.format(cutoff=5, order=order).replace("when a is below 1", "when b is above 9")
    assert any(remark.concern is Concern.OVERLAP for remark in check(RuleSet.parse(text)).remarks) is advised
