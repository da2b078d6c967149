"""Batches of rows of like length, so that little of each is padding."""

from collections.abc import Iterator, Sequence


def like_lengths(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Yield rows by number, longest first. Padded, a batch has at most `budget` tokens, or a single row."""
    order, start = sorted(range(len(lengths)), key=lambda index: -lengths[index]), 0
    while start < len(order):
        members = order[start : start + max(1, budget // lengths[order[start]])]
        start += len(members)
        yield members
