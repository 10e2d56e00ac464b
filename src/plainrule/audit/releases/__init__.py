"""Who approved what: keys, signed releases and withdrawals, and those installed on this machine."""
