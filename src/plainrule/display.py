"""Lets a notebook draw things from any layer, though only the top ones know how. The package says who draws them."""

from collections.abc import Callable
from typing import Any, ClassVar


class Displayed:
    """Has a view in HTML, under the name that Jupyter looks for."""

    __slots__ = ()

    drawn_by: ClassVar[Callable[[Any], str]]

    def _repr_html_(self) -> str:
        return Displayed.drawn_by(self)
