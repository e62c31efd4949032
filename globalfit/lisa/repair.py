"""Freeing a chain from a false mode during warm-up, by looking at what another chain has found."""

import numpy as np

from globalfit.lisa.prior import LATITUDE, LONGITUDE
from globalfit.lisa.search import Search

# In cost, which is -2 ln of a probability. Closer rivals are for the chains to settle.
CLEAR_MARGIN = 20.0


def _unmatched(search: Search, binaries: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which binaries have none of about the same frequency and direction among the others."""
    apart = np.abs(binaries[:, None] - others[None])
    turns = np.minimum(apart[..., LONGITUDE], 1 - apart[..., LONGITUDE])
    alike = np.abs(search.centres(binaries)[:, None] - search.centres(others)) < 0.4
    alike &= (2 * np.pi * turns * (1 + search.doppler) < 1.5) & (apart[..., LATITUDE] < 0.15)
    return ~alike.any(axis=1)


def adopt_clearly_better(search: Search, other: np.ndarray) -> None:
    """Wherever the search's binaries and `other` differ, take the other's if they fit far better.

    Both are posterior draws, so each is climbed to its peak before they are compared.
    """
    own = search.binaries
    disputed = [own[_unmatched(search, own, other)], other[_unmatched(search, other, own)]]
    for centre in np.unique(np.rint(search.centres(np.concatenate(disputed)) / 4) * 4):
        own, untouched = search.binaries, search.save()
        going = _unmatched(search, own, other) & (abs(search.centres(own) - centre) < search.width)
        near = abs(search.centres(other) - centre) < search.width
        coming = other[_unmatched(search, other, own) & near]
        places = [*search.centres(own[going]), *search.centres(coming)]
        for place in places:
            search.refit(place)
        polished = untouched._replace(cost=search.cost())
        search.restore(untouched)
        search.take(going)
        search.put(coming)
        for place in places:
            search.refit(place)
        search.keep_if_better(polished, CLEAR_MARGIN)
