"""2,000 small GPU tests, for `leakcov bench suite`."""

import pytest
import torch


@pytest.mark.parametrize("case", range(2000))
def test_a_layer_learns(case: int) -> None:
    layer = torch.nn.Linear(64, 8 + case % 50, device="cuda")
    layer(torch.randn(32, 64, device="cuda")).square().mean().backward()
    assert layer.weight.grad.isfinite().all()
