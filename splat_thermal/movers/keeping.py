"""From a recording's blobs to its patches."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

import numpy as np
from tqdm import tqdm

from splat_thermal.movers import fast
from splat_thermal.movers.backdrops import Clip
from splat_thermal.movers.blobs import Blob, by_frame, crop
from splat_thermal.movers.carrying import carried
from splat_thermal.movers.flows import Match
from splat_thermal.movers.following import LARGEST, follow
from splat_thermal.movers.gaze import Gaze
from splat_thermal.movers.linking import Chain, link
from splat_thermal.movers.patches import Movers, Patch
from splat_thermal.movers.sightings import Sighting

HELD_BYTES, FEWEST_HELD = 128 * 2**20, 16  # Of frames.


def keep(movers: Movers, blobs: list[Blob], sight: Callable[[int], Sighting], gaze: Gaze) -> None:
    """`sight` gives a frame's sighting."""
    clip = Clip(lru_cache(max(HELD_BYTES // (16 * int(gaze.size.prod())), FEWEST_HELD))(sight), by_frame(blobs), gaze)
    chains = link(blobs, gaze)
    trails, rest = follow(clip, [chain for chain in chains if chain.may_move(gaze)])
    verdicts = {chain: chain.verdict(gaze) for chain in (trails + link(rest, gaze) if trails else chains)}
    chains = sorted((chain for chain in verdicts if verdicts[chain][0]), key=lambda chain: chain.blobs[0].frame)
    numbers = {chain: index + 1 for index, chain in enumerate(chain for chain in chains if verdicts[chain][1])}
    keeper = _Keeper(clip, chains)
    jobs = [
        (chain, blobs, group)
        for chain in chains
        for blobs in [chain.filled(keeper.found) if chain in numbers and not chain.discs else chain.blobs]
        for group in _groups(blobs, np.inf if chain.discs else LARGEST * gaze.size.prod())
    ]
    left = sum(blob.area for _, blobs, group in jobs for blob in (blobs[index] for index in group))
    for chain, blobs, group in tqdm(
        sorted(jobs, key=lambda job: job[1][job[2][0]].frame), "Movers", leave=False, disable=None
    ):
        patches, area = keeper.patches(chain, blobs, group, numbers.get(chain, 0)), sum(blobs[at].area for at in group)
        for patch in patches:
            movers.add(patch, area / left / len(patches))
        left -= area


def _groups(blobs: list[Blob], largest: float) -> list[list[int]]:
    """Indices of blobs that may share an appearance. A large one is on its own."""
    groups = []
    for small, run in groupby(range(len(blobs)), lambda index: blobs[index].area < largest):
        indices = list(run)
        count = max(round(len(indices) / fast.SHARED), 1) if small else len(indices)
        groups += [part.tolist() for part in np.array_split(indices, count)]
    return groups


class _Keeper:
    def __init__(self, clip: Clip, chains: list[Chain]) -> None:
        self.clip, self.found = clip, by_frame([blob for chain in chains for blob in chain.blobs])
        self.discs = {blob: disc for chain in chains for blob, disc in chain.discs.items()}
        self.bare = lru_cache(FEWEST_HELD)(self._bare)

    def patches(self, chain: Chain, blobs: list[Blob], group: list[int], track: int) -> list[Patch]:
        own = [blobs[index] for index in group]
        if (track or chain.discs) and len(own) > 1:
            others = [[other for other in self.found.get(blob.frame, ()) if other is not blob] for blob in own]
            if sharp := fast.sharpened(self.clip, own, others, self.discs):
                frames = {blob.frame: each for blob, each in zip(own, sharp, strict=True)}
                for end, step in ((0, -1), (-1, 1)):
                    if own[end] is blobs[end] and self._crosses_rim(sharp[end], own[end].frame, step):
                        frames[own[end].frame + step] = sharp[end]
                return [each.patch(frame, track, self.clip.gaze.times[frame]) for frame, each in frames.items()]
        sight = self.clip.sight if chain.discs else self.bare
        return [
            carried(blobs[at], sight(blobs[at].frame), _matches(blobs, at, sight), chain.drifts[0], track)
            for at in group
        ]

    def _crosses_rim(self, sharp: fast.Sharp, end: int, step: int) -> bool:
        """Whether it does so in the frame past its chain's end, whose rows were read at other times."""
        gaze, frame = self.clip.gaze, end + step
        if not gaze.joined(end, frame):
            return False
        patch, since = sharp.patch(frame, 0, gaze.times[frame]), gaze.times[frame] - gaze.times[end]
        now, later = (np.abs(patch.centre(time) - gaze.size / 2) - gaze.size / 2 for time in (0, since))
        around = patch.centre().round().astype(int) + np.array([[-1], [1]]) * np.ceil(patch.size).astype(int)
        turned = any(blob in self.discs and blob.mask(around).any() for blob in self.found.get(frame, ()))
        return bool((now < patch.size / 2).all() and (later > 0).any() and not turned)

    def _bare(self, frame: int) -> Sighting:
        """The frame without the discs that lie over other blobs."""
        seen, blobs = self.clip.sight(frame), self.found.get(frame, [])
        for blob in blobs:
            box = blob.box.clip(0, self.clip.gaze.size)
            if (disc := self.discs.get(blob)) and any(o.mask(box, 4).any() for o in blobs if o not in self.discs):
                backdrop, seen = self.clip.backdrop(disc, blob, box), replace(seen, images=seen.images.copy())
                crop(seen.images, box)[:] += backdrop.without(disc) - backdrop.image
        return seen


def _matches(blobs: list[Blob], index: int, sight: Callable[[int], Sighting]) -> list[Match]:
    blob, near = blobs[index], blobs[max(index - 1, 0) : index + 2]
    return [Match.of(blob, sight(blob.frame), other, sight(other.frame)) for other in near if other is not blob]
