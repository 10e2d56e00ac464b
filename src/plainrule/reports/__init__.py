"""Results give documents. Nothing here decides anything."""
