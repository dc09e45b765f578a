"""A small part of the calibration study, so that a change that breaks it is seen."""

import pytest

from benchmarks.ranks import WRONG, ranks_of, uniformity

pytestmark = pytest.mark.slow


def test_ranks_are_uniform():
    assert uniformity(ranks_of("limits", 150, workers=1)[0]) > 0.001


def test_those_of_a_wrong_model_are_not():
    assert uniformity(ranks_of(WRONG, 300, workers=1)[0]) < 0.001
