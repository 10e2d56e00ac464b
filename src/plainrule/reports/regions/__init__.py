"""The documents of `plainrule regions`."""
