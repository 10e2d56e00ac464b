"""The rule language: its syntax tree, parser, checks and canonical writer."""

from plainrule.rules.problems import RuleError
from plainrule.rules.source import Checked, check_file, check_text
from plainrule.rules.syntax import RuleFile
from plainrule.rules.writer import write

__all__ = ["Checked", "RuleError", "RuleFile", "check_file", "check_text", "write"]
