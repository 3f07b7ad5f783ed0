"""Derives the interpolation tables from the results that measure.py recorded, and prints them as a spec file.

Usage: python calibration/fit.py RECORDING_DIRECTORY > isa_specs/ptx/approximate_tables.yaml

In each segment, the unit computes `w0 * c0 + w1 * c1 * t + w2 * c2 * square(t) + bias` for a 17-bit offset t,
and truncates that sum to f32. Each recorded result therefore confines one sum to an interval. Least squares
estimates c1 and c2, and a search of their neighbors finds integers that satisfy every interval.
"""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from recordings import load_array

OFFSET_BITS = 17
SEARCH_DISTANCES = (0, -1, 1, -2, 2)
# For each binade of tanh, the number of low mantissa bits that the unit ignores.
TANH_IGNORED_BITS = dict(zip(range(119, 130), (6, 6, 6, 5, 5, 4, 4, 4, 3, 2, 3), strict=True))
WEIGHTS = {
    "rcp": (1 << 14, -1, 2),
    "sqrt": (1 << 15, 1, -2),
    "rsqrt": (1 << 14, -1, 4),
    "ex2": (1 << 13, 1, 1),
    "lg2": (1 << 12, 1, -2),
    "tanh": (1 << 15, 1, -1),
}


class Segment(NamedTuple):
    """The inclusive bounds on the sum at each of `offsets`."""

    offsets: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def compute_truncated_square(offsets: np.ndarray) -> np.ndarray:
    """Return the square of `offsets` in units of 2^19, without the partial products below that weight."""
    rows = (
        (offsets >> bit & 1) * ((offsets >> bit + 1 << 2 | 1) << 2 * bit >> 19) for bit in range(OFFSET_BITS)
    )
    return np.sum(list(rows), axis=0)


def bound_sums(results: np.ndarray, fraction_bits: int, resolution: int = 1) -> np.ndarray:
    """Return the least and the greatest fixed-point magnitude that truncates to each f32 in `results`.

    The magnitude is first truncated to a multiple of `resolution`.
    """
    magnitudes = np.stack([results, results + 1]).astype(np.uint32) & 0x7FFF_FFFF
    lower, limit = np.ldexp(magnitudes.view(np.float32).astype(np.float64), fraction_bits).astype(np.int64)
    return np.stack([lower, np.maximum(limit, lower + resolution) - 1])


def split_segments(bounds: np.ndarray, offset_step: int = 1, skips_first: bool = False) -> Iterator[Segment]:
    """Split the `bounds` of one binade. With `skips_first`, its first input is a special case of the unit."""
    offsets = np.arange(0, 1 << OFFSET_BITS, offset_step)
    for start in range(0, bounds.shape[1], len(offsets)):
        first = int(skips_first and start == 0)
        yield Segment(offsets[first:], *bounds[:, start + first : start + len(offsets)])


def load_segments(name: str, directory: Path) -> Iterator[Segment]:
    def load_binade(exponent: int) -> np.ndarray:
        return load_array(directory / f"{name}.zip", f"binade_{exponent}")

    match name:
        case "rcp":
            yield from split_segments(bound_sums(load_binade(127), 40), offset_step=2)
        case "sqrt" | "rsqrt":
            for exponent in (127, 128):
                skips_first = (name, exponent) == ("rsqrt", 127)
                yield from split_segments(bound_sums(load_binade(exponent), 40), skips_first=skips_first)
        case "ex2":  # the results are from 2 to 4, which is twice the sum
            yield from split_segments(bound_sums(load_binade(127), 37))
        case "lg2":
            # Results near 0 have the most fraction bits, and they occur on both sides of 1.
            # Below 1, the magnitude is the complement of the sum.
            above = bound_sums(load_binade(127), 38, resolution=4)
            below = (1 << 38) - 1 - bound_sums(load_binade(126), 38, resolution=4)[::-1]
            bounds = np.stack([np.maximum(above[0], below[0]), np.minimum(above[1], below[1])])
            yield from split_segments(bounds, skips_first=True)
        case "tanh":
            for exponent, bit_count in TANH_IGNORED_BITS.items():
                results = load_binade(exponent)[:: 1 << bit_count]
                yield from split_segments(bound_sums(results, 39 + max(0, 126 - exponent)))


def fit_segment(segment: Segment, squares: np.ndarray, weights: tuple[int, int, int]) -> tuple[int, ...]:
    """Return c1, c2, and the least and the greatest constant term that reproduce `segment`."""
    terms = np.stack([weights[1] * segment.offsets, weights[2] * squares[segment.offsets]])
    design = np.vstack([terms, np.ones(len(segment.offsets))]).T
    estimates = np.rint(np.linalg.lstsq(design, (segment.lower + segment.upper) / 2)[0][:2]).astype(np.int64)
    for distances in itertools.product(SEARCH_DISTANCES, repeat=2):
        coefficients = estimates + distances
        values = coefficients @ terms
        least, greatest = int((segment.lower - values).max()), int((segment.upper - values).min())
        if least <= greatest:
            return *coefficients.tolist(), least, greatest
    raise ValueError(f"no coefficients near {estimates.tolist()} reproduce the segment")


def fit_table(name: str, directory: Path) -> tuple[list[list[int]], int]:
    """Return the row [c0, c1, c2] of each segment of the function `name`, and the least common bias."""
    weights, squares = WEIGHTS[name], compute_truncated_square(np.arange(1 << OFFSET_BITS))
    fits = [fit_segment(segment, squares, weights) for segment in load_segments(name, directory)]
    for bias in range(weights[0]):
        if all((greatest - bias) % weights[0] <= greatest - least for *_, least, greatest in fits):
            return [[(greatest - bias) // weights[0], c1, c2] for c1, c2, _, greatest in fits], bias
    raise ValueError(f"the segments of {name} have no common bias")


def main() -> None:
    print("# yaml-language-server: $schema=../schema.json\nversion: 2\ndialect: ptx\n")
    print("# Generated by calibration/fit.py from the results of an H200. See docs/approximate.md.")
    print("functions: |", end="")
    for name, weights in WEIGHTS.items():
        rows, bias = fit_table(name, Path(sys.argv[1]))
        print(f"\n  def interpolate_{name}(segment, offset):\n    table = [")
        for batch in itertools.batched(rows, 4):
            print("     ", *(f"{row}," for row in batch))
        print(f"    ]\n    return evaluate_quadratic(table, segment, offset, {list(weights)}, {bias})")


if __name__ == "__main__":
    main()
