import pytest

from tests.soak.monkey import monkey


@pytest.mark.slow
async def test_random_keys_edits_and_resizes_leave_no_stale_picture(folder_of):
    counts = await monkey([folder_of("gpt2"), folder_of("t5")], steps=200, seed=1, switching=0.02)
    assert all(counts[what] for what in ("edit", "resize", "switch", "numbers compared")), counts
