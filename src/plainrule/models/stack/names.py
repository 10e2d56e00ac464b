"""The names that a stack gives its values. A report finds the differential diagnosis by them."""

STANDING = "_standing"


def points_name(stem: str, rival: str) -> str:
    """The score whose points count for the first class, and against the second."""
    return f"{stem}_against_{rival}"
