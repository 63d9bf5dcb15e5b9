"""Durations, as they are written in labels."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webhook.model.duration import parse_duration, render_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90m", 5400), ("1D12h", 129600), ("0h5s", 5)]
    + [(text, None) for text in ("90", "0s", "", "1.5h", "-1h", "1w", "h", "٣h", "1h\n", "99999d")],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@given(st.integers(1, 2**31 - 1))
def test_a_rendered_duration_reads_back(seconds):
    assert parse_duration(render_duration(seconds)) == seconds
