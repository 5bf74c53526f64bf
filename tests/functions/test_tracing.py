# ruff: noqa: E501
"""A trace's answer must be what the reference's own library computes.

The tests of PyTorch run in `nox -s frameworks`.
"""

import numpy as np
import pytest

from conformance import Graph
from conformance.functions.tracing import Untraceable, array_api
from conformance.oracle import Oracle


def assert_traced(trace, function):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 3, 4, 6)).astype("float32")
    traced = trace(function, {"x": x, "y": y, "i": np.array([[2, 0], [-1, 1]])})
    assert traced.results
    for name, node in traced.results.items():
        (answer,) = Oracle(Graph(node), []).answers()
        np.testing.assert_allclose(answer, traced.answers[name], 2e-5, 2e-6, strict=True)


def writes_through_views(x, y, i):
    row = x[1]
    x[:, ::2] += 1
    row.T[0] = 5
    y[i[0]] = x[:2]
    y[y > 1] = 0
    return row * 2


def by_the_standard(x, y, i):
    xp = x.__array_namespace__()
    z = xp.concat([xp.permute_dims(x, (0, 2, 1)), y.mT], axis=1)
    out = xp.zeros((3, 4), dtype=xp.float32)
    out[:, 1:] = xp.std(z, axis=1, correction=1)[:, :3]
    return out, xp.cumulative_sum(x, axis=1), xp.vecdot(x, y), xp.take(x, i[0], axis=2)


@pytest.mark.parametrize(
    "function",
    [
        writes_through_views,
        by_the_standard,
        lambda x, y, i: (1 - x, 2 / y, x**2, 2**x, -x % 3, x @ y.mT, i // 2, i / 2, ~(x < y)),
        lambda x, y, i: (abs(x), x == y, x != 0, x <= 0, i << 1, i >> 1, i & 1, 2 | i, i ^ 3),
        lambda x, y, i: (x[i], x[i, i], x[:, i, None, ::-2], x[i, :, i], x[x > 0], x[0, 0, 0]),
        lambda x, y, i: (np.where(x > 0, x, 0), np.clip(x, -1, None), np.tril(x), np.roll(x, 2)),
        lambda x, y, i: (x.sum(), (x > 0).sum(1), x.max(axis=(0, 2)), x.argmax(), x.mean(-1)),
        lambda x, y, i: np.take_along_axis(y, np.argsort(x, axis=1)[:, :2], axis=1),
        lambda x, y, i: (x.reshape(6, -1).T, np.repeat(x, 2, 1), np.stack([x, y], -1)),
        lambda x, y, i: (np.float32(2) * x, np.arange(6) * x, x[: i[0, 0]], x.astype("int8")),
    ],
)
def test_numpy_and_the_array_api(function):
    assert_traced(array_api.trace, function)


@pytest.fixture(scope="module")
def trace_torch():
    pytest.importorskip("torch")
    from conformance.functions.tracing import pytorch

    return pytorch.trace


# Each is an expression in x and y, of shape (3, 4, 6), and i, which holds [[2, 0], [-1, 1]].
TORCH = """
    1 - x, 2 / y, x ** 2, x ** 3, 2 ** x, torch.add(x, y, alpha=3), i / 2, ~(x < y), i > 0.5
    torch.div(i, 2, rounding_mode="trunc"), torch.div(x, y, rounding_mode="floor"), i << 2
    x[i], x[i, :, i], x[:, i], x[x > 0], x[0, 0, 0], x[: i[0, 0]], x[i[0].tolist()]
    x.permute(2, 0, 1).exp().view(6, -1), x.expand(2, 3, 4, 6) + y, x.unfold(2, 3, 2), x.diagonal()
    torch.cat([x, y.double()], 1), torch.stack([x, y], -1), x.flip(0).roll(1, 2), x.tril(1)
    F.pad(x, (1, -2), value=3), F.pad(x, (2, 2), mode="reflect"), x.repeat_interleave(2, 1)
    x.sum(), (x > 0).sum(1), x.amax((0, 2)), x.max(1), x.min(), x.argmax(), x.var(1)
    x.cumsum(1), x.logsumexp(-1), x.norm(dim=1), x.prod(0), (x > 0).any(1), torch.var_mean(x, 1)
    x.sort(1, descending=True), x.topk(2), x.argsort(), y.gather(1, x.argsort(1)[:2, :2])
    x.scatter(1, x.argsort(1)[:, :2], y), x.scatter_add(2, i.abs()[None], y), x.index_add(0, i[0], y[:2])
    F.one_hot(i.abs(), 3), F.embedding(i.abs(), x[0]), x.index_select(-1, i[0]), i.abs().flatten().bincount()
    F.linear(x, y[0], y[0, 0, :4]), torch.einsum("abc,adc->bd", x, y), x[0] @ y[0, 0], x[..., :1] @ y[:, :1]
    torch.einsum("abc,adc->abd", x[..., :1], y[..., :1]), torch.baddbmm(x[..., :4], x, y.mT, beta=2)
    F.layer_norm(x, (6,), y[0, 0], y[0, 1]), F.rms_norm(x, (6,)), F.group_norm(x, 2), F.normalize(x)
    F.batch_norm(x, y[0, :, 0], y[1, :, 0].abs()), F.softmax(x, 1), F.log_softmax(x, 0)
    F.gelu(x), F.gelu(x, approximate="tanh"), F.silu(x), F.softplus(x, 2), F.logsigmoid(x), F.glu(x)
    F.elu(x), F.leaky_relu(x, 0.2), F.relu6(9 * x), x.clamp(max=0), x.clamp_min(0), x.lerp(y, 0.3)
    F.cross_entropy(x[0, :2], i[0]), F.mse_loss(x, y), x.addcmul(x, y, value=2), x.nan_to_num()
    F.scaled_dot_product_attention(x[None], y[None], y[None], is_causal=True)
    F.conv1d(x, y[:2, :, :3], y[0, 0, :2], padding=1), F.conv_transpose2d(x[None], y[:, None], stride=2)
    F.max_pool2d(x, 2), F.avg_pool2d(x, 3, 1, 1), F.interpolate(x[None], scale_factor=2)
    x.masked_fill(y > 0, -torch.inf), torch.where(x > 0, x, 0), x.view(torch.int32), x.half().float()
    x.add_(y)[1].mul_(2).clamp_(0), y[:, 1:3].copy_(x[0, 0]), y[0].zero_(), y.T[0].fill_(4)
    y.index_put_((i,), x[0], accumulate=True), torch.exp(y, out=x), torch.mul(x, 2, out=x.new_empty(0))
    torch.autograd.grad(F.silu(F.rms_norm(x.requires_grad_(), (6,))).softmax(-1), x, y)
    torch.arange(6, device="meta") * x, torch.full_like(x, 2) * torch.tensor(3.0)
"""


@pytest.mark.parametrize("expression", [line.strip() for line in TORCH.strip().splitlines()])
def test_pytorch(trace_torch, expression):
    import torch

    function = eval(f"lambda x, y, i: ({expression})", {"torch": torch, "F": torch.nn.functional})
    assert_traced(trace_torch, function)


def test_pytorch_under_inference_mode(trace_torch):
    import torch

    layer = torch.nn.TransformerEncoderLayer(6, 2, 8, dropout=0, batch_first=True)
    with torch.inference_mode():
        assert_traced(trace_torch, lambda x, y, i: layer(x))


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda x, y, i: x.lgamma(), "lgamma"),
        (lambda x, y, i: x.bernoulli(0.5), "which is random"),
        (lambda x, y, i: x.new_tensor(x.exp().numpy()), "Tensor.numpy"),
        (lambda x, y, i: x.view(x.half().dtype), "a view of float32 as float16"),
    ],
)
def test_what_cannot_be_traced_is_named(trace_torch, function, said):
    with pytest.raises(Untraceable, match=said):
        assert_traced(trace_torch, function)
