"""The lines of a text, without a Python string for each."""

from collections.abc import Sequence
from typing import overload

import numpy as np

_CHUNK_BYTES = 2**20


class Lines(Sequence[str]):
    """
    >>> lines = Lines("a,b\\r\\n1,2\\n")
    >>> lines[:], lines[-2], lines.encoded(0, 2)
    (['a,b', '1,2', ''], '1,2', b'a,b\\n1,2')
    """

    def __init__(self, text: str) -> None:
        # Files that were joined end to end hold several byte order marks, and DOS ends a file with ^Z.
        text = text.replace("\ufeff", "").removesuffix("\x1a")
        self._data = (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).encode(errors="replace")
        octets = np.frombuffer(self._data, np.uint8)
        chunks = range(0, len(octets), _CHUNK_BYTES)
        breaks = (at + np.flatnonzero(octets[at : at + _CHUNK_BYTES] == ord("\n")) for at in chunks)
        self._breaks = np.concatenate([[-1], *breaks, [len(octets)]])

    def __len__(self) -> int:
        return len(self._breaks) - 1

    @overload
    def __getitem__(self, at: int) -> str: ...

    @overload
    def __getitem__(self, at: slice) -> list[str]: ...

    def __getitem__(self, at: int | slice) -> str | list[str]:
        chosen = range(len(self))[at]
        if isinstance(chosen, int):
            return self.encoded(chosen, chosen + 1).decode()
        return self.encoded(chosen.start, chosen.stop).decode().split("\n") if chosen else []

    def encoded(self, start: int, stop: int) -> bytes:
        """These lines as UTF-8, without the last one's break."""
        return self._data[self._breaks[start] + 1 : self._breaks[stop]]
