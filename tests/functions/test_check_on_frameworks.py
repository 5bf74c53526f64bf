"""`check` on PyTorch's, Triton's and JAX's kernels. `nox -s frameworks` installs them."""

import pytest

import conformance


def test_a_module_is_a_reference_and_its_closure_is_the_kernel():
    torch = pytest.importorskip("torch")
    layer = torch.nn.Linear(32, 8).bfloat16()

    def kernel(x, bias=True):
        return (x.float() @ layer.weight.float().T + bias * layer.bias.float()).bfloat16()

    x = torch.randn(4, 32).bfloat16()
    summary = conformance.check(kernel, layer, x, seconds=0)
    assert summary.lengths["input.shape[1]"] == {32}
    with pytest.raises(AssertionError, match="wrong"):
        conformance.check(lambda x: kernel(x, bias=False), layer, x, seconds=0)


def test_a_reference_may_loop_over_the_experts_that_its_data_chooses():
    torch = pytest.importorskip("torch")

    def reference(x, logits, weights):
        result = torch.zeros_like(x)
        for expert, weight in enumerate(weights):
            (tokens,) = torch.where(logits.argmax(-1) == expert)
            result.index_add_(0, tokens, x[tokens] * weight)
        return result

    examples = torch.randn(8, 5), torch.randn(8, 3), torch.randn(3, 5)
    conformance.check(lambda x, s, w: x * w[s.argmax(-1)], reference, *examples, seconds=0)
    with pytest.raises(AssertionError, match=r"logits.shape\[1\] is 3 or more"):
        conformance.check(lambda x, s, w: x * w[s.argmax(-1) % 2], reference, *examples, seconds=0)


def test_only_the_default_profile_lets_a_product_round_its_operands():
    torch = pytest.importorskip("torch")

    def reference(x, y):
        return x.float().sin() @ y.float()

    def kernel(x, y):
        return x.float().sin().bfloat16().float() @ y.float()

    examples = torch.randn(4, 16).bfloat16(), torch.randn(16, 8).bfloat16()
    conformance.check(kernel, reference, *examples, seconds=0)
    with pytest.raises(AssertionError, match="wrong"):
        conformance.check(kernel, reference, *examples, profile="strict", seconds=0)


def test_a_triton_kernel_under_the_interpreter(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")
    import triton.language as tl

    @triton.jit
    def softmax_rows(x, out, n, row_stride, fill: tl.constexpr, BLOCK: tl.constexpr):
        row, columns = tl.program_id(0), tl.arange(0, BLOCK)
        values = tl.load(x + row * row_stride + columns, columns < n, fill).to(tl.float32)
        weights = tl.exp(values - tl.max(values, 0))
        tl.store(out + row * n + columns, weights / tl.sum(weights, 0), columns < n)

    def softmax(x, fill=-torch.inf):
        x = x if x.stride(1) == 1 else x.contiguous()
        out, n = torch.empty(x.shape, dtype=x.dtype), x.shape[1]
        softmax_rows[(len(x),)](x, out, n, x.stride(0), fill, triton.next_power_of_2(n))
        return out

    x = torch.randn(4, 128).half()
    assert conformance.check(softmax, lambda x: x.softmax(-1), x, seconds=0).judged
    with pytest.raises(AssertionError, match="wrong"):  # the masked lanes take part in the sum
        conformance.check(lambda x: softmax(x, fill=0.0), lambda x: x.softmax(-1), x, seconds=0)


def test_a_jax_kernel_against_a_numpy_reference():
    jax = pytest.importorskip("jax")

    def reference(x):
        return x / (1 + x.__array_namespace__().exp(-x))

    x = jax.numpy.linspace(-3, 3, 16, dtype="bfloat16")
    assert conformance.check(jax.jit(jax.nn.silu), reference, x, seconds=0).judged
    with pytest.raises(AssertionError, match="wrong"):
        conformance.check(jax.jit(jax.nn.gelu), reference, x, seconds=0)
