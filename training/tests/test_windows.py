from itertools import pairwise
from random import Random

from doorward_training.windows import END, OVERLAP, START, WIDTH, bounds, windows

IDS = Random(0).choices(range(4, 60_000), k=3000)


def test_a_short_text_is_one_window() -> None:
    assert windows(IDS[:WIDTH]) == [[START, *IDS[:WIDTH], END]]


def test_windows_overlap_and_cover_everything() -> None:
    found = bounds(IDS)
    assert (found[0][0], found[-1][1]) == (0, len(IDS))
    assert all(end - start <= WIDTH for start, end in found)
    assert all(end - start == OVERLAP for (_, end), (start, _) in pairwise(found))


def test_an_insertion_leaves_most_windows_alone() -> None:
    before, after = ({tuple(w) for w in windows(ids)} for ids in (IDS, [7, 8, 9, *IDS]))
    assert len(before - after) <= 3


def test_ties_cut_as_late_as_possible() -> None:
    assert bounds([5] * 200) == [(0, WIDTH), (WIDTH - OVERLAP, 200)]
