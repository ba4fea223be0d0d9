"""Rounds sizes up to a few values, so that similar inputs share a compilation."""


def bucket(size: float) -> int:
    """Returns the size rounded up to 4, 5, 6 or 7 times a power of two, and to at least 16."""
    unit = 2 ** max(int(size).bit_length() - 3, 4)
    return max(-(-int(size) // unit), 1) * unit
