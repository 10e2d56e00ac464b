"""The errors that a user can cause and mend. Anything else that is raised is a fault in plainrule."""


class PlainruleError(ValueError):
    """Something given to plainrule cannot be used. The message says where, what, and how to mend it."""


class UsageError(PlainruleError):
    """The options asked for do not go together."""
