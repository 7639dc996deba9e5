import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from s3dalc.learning import layers

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def value_and_gradients(layer, rows):
    rows = rows.clone().requires_grad_()
    value = layer(rows)
    from_above = torch.linspace(-1, 2, value.numel()).view_as(value)
    return value, torch.autograd.grad(value, [rows, *layer.parameters()], from_above)


@seeded
@given(st.lists(st.floats(width=32), min_size=1, max_size=40))
def test_elu_equals_torchs(values):
    rows = torch.tensor([values])
    ours, theirs = (value_and_gradients(layer, rows) for layer in (layers.ELU(), nn.ELU()))
    assert_close(ours[0], theirs[0], atol=2e-7, rtol=0, equal_nan=True)
    assert_close(ours[1][0][~rows.isnan()], theirs[1][0][~rows.isnan()], atol=4e-7, rtol=0)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN")
@seeded
@given(*[st.integers(1, 70)] * 3)
def test_linear_through_onednn_equals_torchs(count, width, outputs):
    torch.manual_seed(0)
    ours, theirs = (kind(width, outputs, bias=False) for kind in (layers.Linear, nn.Linear))
    ours.load_state_dict(theirs.state_dict())
    rows = torch.randn(width, count).T
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layers, "USE_ONEDNN", True)
        assert_close(value_and_gradients(ours, rows), value_and_gradients(theirs, rows))
