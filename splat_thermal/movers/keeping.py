"""From a recording's chains of blobs to its patches."""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from itertools import groupby

import numpy as np
from tqdm import tqdm

from splat_thermal.movers import fast
from splat_thermal.movers.blobs import Blob
from splat_thermal.movers.carrying import carried, moved
from splat_thermal.movers.linking import Chain
from splat_thermal.movers.patches import Movers, Patch
from splat_thermal.movers.sightings import Sighting

HELD = 16  # Frames.


def keep(
    movers: Movers, chains: list[Chain], sight: Callable[[int], Sighting], times: np.ndarray, size: np.ndarray
) -> None:
    """`sight` gives a frame's sighting, and `size` is the frames' width and height."""
    sight, verdicts = lru_cache(HELD)(sight), {chain: chain.verdict(times, size) for chain in chains}
    chains = [chain for chain in chains if verdicts[chain][0]]
    numbers = {chain: index + 1 for index, chain in enumerate(chain for chain in chains if verdicts[chain][1])}
    found: dict[int, list[Blob]] = defaultdict(list)
    for blob in (blob for chain in chains for blob in chain.blobs):
        found[blob.frame].append(blob)

    def patches(chain: Chain, blobs: list[Blob], group: list[int]) -> list[Patch]:
        track, own = numbers.get(chain, 0), [blobs[index] for index in group]
        if track and len(own) > 1:
            others = [[other for other in found.get(blob.frame, ()) if other is not blob] for blob in own]
            if sharp := fast.sharpened(own, [sight(blob.frame) for blob in own], others, track):
                return sharp
        return [carried(blobs[at], sight(blobs[at].frame), _velocity(chain, blobs, at, sight), track) for at in group]

    jobs = [
        (chain, blobs, group)
        for chain in chains
        for blobs in [chain.filled(found) if chain in numbers else chain.blobs]
        for group in _groups(blobs, fast.LARGEST * size.prod())
    ]
    left = sum(blob.area for _, blobs, group in jobs for blob in (blobs[index] for index in group))
    for chain, blobs, group in tqdm(
        sorted(jobs, key=lambda job: job[1][job[2][0]].frame), "Movers", leave=False, disable=None
    ):
        for index, patch in zip(group, patches(chain, blobs, group), strict=True):
            movers.add(patch, blobs[index].area / left)
            left -= blobs[index].area


def _groups(blobs: list[Blob], largest: float) -> list[list[int]]:
    """Indices of blobs that may share an appearance. A large one is on its own."""
    groups = []
    for small, run in groupby(range(len(blobs)), lambda index: blobs[index].area < largest):
        indices = list(run)
        count = max(round(len(indices) / fast.SHARED), 1) if small else len(indices)
        groups += [part.tolist() for part in np.array_split(indices, count)]
    return groups


def _velocity(chain: Chain, blobs: list[Blob], index: int, sight: Callable[[int], Sighting]) -> np.ndarray:
    """From its matches in the frames before and after. With neither, it moves as the scene behind it does."""
    blob, total = blobs[index], np.zeros(3)
    for other in blobs[max(index - 1, 0) : index + 2]:
        if other is not blob:
            total += np.sign(other.frame - blob.frame) * moved(blob, sight(blob.frame), other, sight(other.frame))
    return total[:2] / total[2] if total[2] > 0 else chain.drifts[0]
