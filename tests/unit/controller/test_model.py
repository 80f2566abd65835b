"""The first sequences of the model. `make model` runs thousands."""

import pytest

from tests.unit.controller.model import run_sequence


@pytest.mark.parametrize("seed", range(30))
def test_the_promise_holds_after_every_step(seed):
    assert run_sequence(seed)["Admitted"]
