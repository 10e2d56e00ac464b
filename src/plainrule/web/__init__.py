"""The clinic's app: a thin front on the workflows, for one workstation."""

from plainrule.web.desk import Desk
from plainrule.web.server import Server

__all__ = ["Desk", "Server"]
