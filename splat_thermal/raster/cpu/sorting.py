"""Puts a tile's splats in order of depth."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from splat_thermal.raster.cpu.project import INVERSE_DEPTH, Array
from splat_thermal.raster.lanes import serial

DIGITS = 3


@serial
def sort(splats: Array, owners: Array, start: int, stop: int, order: Array) -> None:
    """A stable radix sort of a tile's slots, nearest first. Positive floats order as their bits do."""
    bits, count = splats.view(np.uint32), stop - start
    items, spare = np.empty(count, np.int64), np.empty(count, np.int64)
    least, most = np.int64(2**31), np.int64(0)
    for i in range(count):
        items[i] = key = np.int64(bits[owners[np.uint64(start + i)], INVERSE_DEPTH])
        least, most = min(least, key), max(most, key)
    size = -(-(64 - leading_zeros(max(most - least, 1))) // DIGITS)  # Of a digit, in bits.
    places, mask = np.zeros((DIGITS, 1 << size), np.uint32), (1 << size) - 1
    for i in range(count):
        key = most - items[i]
        items[i] = key << 32 | (start + i)
        for digit in range(DIGITS):
            places[digit, np.uint64(key >> size * digit & mask)] += 1
    for digit in range(DIGITS):
        place, firsts = 0, places[digit]
        for bucket in range(1 << size):
            place, firsts[bucket] = place + firsts[bucket], place
        for i in range(count):
            its = np.uint64(items[i] >> (32 + size * digit) & mask)
            spare[firsts[its]] = items[i]
            firsts[its] += 1
        items, spare = spare, items
    for i in range(count):
        order[np.uint64(start + i)] = items[i] & 0xFFFFFFFF
