"""Spread the slices of a track over lanes. Perfetto drops a slice that partly overlaps another."""


class Lanes:
    """Takes slices by start, the longer first."""

    def __init__(self) -> None:
        self._open_ends: list[list[int]] = []

    def place(self, start_ns: int, end_ns: int) -> int:
        """Return the first lane in which the slice is alone, or wholly inside others."""
        for lane, ends in enumerate(self._open_ends):
            while ends and ends[-1] <= start_ns:
                ends.pop()
            if not ends or end_ns <= ends[-1]:
                ends.append(end_ns)
                return lane
        self._open_ends.append([end_ns])
        return len(self._open_ends) - 1
