import pytest
import torch

from graphssl.models.parts.like_pyg import drop_features, dropout_factors


def portable_dropout(x, rate):
    """`F.dropout`, wherever PyTorch does not hand it to Intel's library."""
    return x * (torch.rand(x.shape, dtype=torch.float64) < 1 - rate).float().div(1 - rate)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.6])
def test_dropout_draws_what_pytorch_would(rate):
    x, rows = torch.rand(200, 7), torch.tensor([5, 0, 150])
    torch.manual_seed(0)
    expected = portable_dropout(x, rate), portable_dropout(torch.ones_like(x), rate)[rows], torch.rand(1)
    torch.manual_seed(0)
    drawn = drop_features(x, rate, True), dropout_factors(x.shape, rate, x.device, rows), torch.rand(1)
    torch.testing.assert_close(drawn, expected, rtol=0, atol=0)
