"""Five kernels, written in tiles as GPU kernels are, each with bugs that can be switched on.

The references are what a kernel's author would write beside it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn import functional

BLOCK = 64
LOG2_E = math.log2(math.e)


def as_if_dense(x):
    """What a kernel reads if it takes the pointer and ignores the strides."""
    return x.as_strided(x.shape, torch.empty(x.shape, device="meta").stride())


def tiles(length, drops_tail=False):
    end = length - length % BLOCK if drops_tail else length
    return [slice(start, start + BLOCK) for start in range(0, end, BLOCK)]


def rms_norm_reference(x, weight):
    wide = x.float()
    return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype) * weight


def rms_norm(x, weight, bug=None):
    n = x.shape[-1]
    if bug == "ignores the strides of x":
        x = as_if_dense(x)
    if bug == "ignores the stride of the weight":
        weight = as_if_dense(weight)
    total = torch.zeros(len(x), 1, dtype=x.dtype if bug == "sums in 16 bits" else torch.float32)
    for tile in tiles(n, bug == "leaves the tail out of the sum"):
        part = x[:, tile] if bug == "squares in 16 bits" else x[:, tile].float()
        total += (part * part).sum(-1, keepdim=True, dtype=torch.float32).to(total.dtype)
        if bug == "sums only the first 1,024" and tile.stop == 1024:
            break
    count = {"divides by n - 1": max(n - 1, 1), "divides by the padded length": n + -n % BLOCK}
    mean = total.float() / count.get(bug, n)
    if bug == "adds epsilon outside the root":
        scale = 1 / (mean.sqrt() + 1e-6)
    else:
        scale = 1 / torch.sqrt(mean + (1e-5 if bug == "has the wrong epsilon" else 1e-6))
    result = (x.float() * (scale * weight.float())).to(x.dtype)
    if bug == "uses x as scratch space":
        x.mul_(scale.to(x.dtype))
    return result


def swiglu_reference(gate, up):
    return functional.silu(gate) * up


def swiglu(gate, up, bug=None):
    if bug == "reads up with the strides of gate" and up.stride() != gate.stride():
        up = as_if_dense(up)
    result = torch.zeros(gate.shape, dtype=gate.dtype)
    for tile in tiles(gate.shape[-1], bug == "leaves the tail unwritten"):
        g = gate[:, tile].float()
        if bug == "overflows in exp(x) / (1 + exp(x))":
            sigmoid = g.exp() / (1 + g.exp())
        elif bug == "clamps the gate at 10":
            sigmoid = torch.sigmoid(g := g.clamp(-10, 10))
        else:
            sigmoid = 1 / (1 + torch.exp2(-g * (1.44 if bug == "has log2(e) as 1.44" else LOG2_E)))
        result[:, tile] = g * sigmoid * up[:, tile].float()
    return result


def attention_reference(q, k, v):
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)


def online_softmax(q, keys_and_values, bug):
    """Takes each block's keys, values and mask. The products' operands have 16 bits."""
    scale = LOG2_E / math.sqrt(q.shape[-1] + (bug == "scales by the root of d + 1"))
    top = torch.full((*q.shape[:-1], 1), 0 if bug == "starts the maximum at 0" else -math.inf)
    total, result = 0, 0
    for k, v, mask in keys_and_values:
        scores = (q.float() @ k.float().mT * scale).masked_fill(~mask, -math.inf)
        new_top = torch.maximum(top, scores.amax(-1, keepdim=True))
        if bug == "subtracts no maximum":
            top = new_top = torch.zeros(top.shape)
        shrink, p = torch.exp2(top - new_top), torch.exp2(scores - new_top)
        total = total * (1 if bug == "does not rescale the sum" else shrink)
        total = total + p.sum(-1, keepdim=True)
        result = result * (1 if bug == "does not rescale the output" else shrink)
        result, top = result + p.to(q.dtype).float() @ v.float(), new_top
    return (result / total).to(q.dtype)


def for_each_query_head(x, heads, bug):
    index = torch.arange(heads)
    groups = x.shape[-3]
    is_wrong = bug == "takes key head h % groups"
    return x.index_select(-3, index % groups if is_wrong else index // (heads // groups))


def attention(q, k, v, bug=None):
    if bug == "ignores the strides of v":
        v = as_if_dense(v)
    k, v = (for_each_query_head(x, q.shape[1], bug) for x in (k, v))
    length = k.shape[2]
    mask = torch.ones(q.shape[2], length, dtype=torch.bool).tril()
    if bug == "lets a block's last query see the next key":
        mask[BLOCK - 1 :: BLOCK] = mask.roll(1, 1)[BLOCK - 1 :: BLOCK] | mask[BLOCK - 1 :: BLOCK]
    spans = tiles(length, bug == "skips the last keys after a whole block" and length > BLOCK)
    return online_softmax(q, ((k[:, :, s], v[:, :, s], mask[:, s]) for s in spans), bug)


def paged_reference(q, key_pages, value_pages, table, lengths):
    """q is (sequence, head, feature), and the pages are (page, slot, key head, feature)."""
    k, v = (x[table].flatten(1, 2).transpose(1, 2).float() for x in (key_pages, value_pages))
    k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = torch.einsum("bhd,bhsd->bhs", q.float(), k) / math.sqrt(q.shape[-1])
    scores = scores.masked_fill(torch.arange(k.shape[2]) >= lengths[:, None, None], -math.inf)
    return torch.einsum("bhs,bhsd->bhd", scores.softmax(-1), v).to(q.dtype)


def paged(q, key_pages, value_pages, table, lengths, bug=None):
    slots, results = key_pages.shape[1], []
    if bug == "ignores the strides of the table":
        table = as_if_dense(table)
    for query, pages, length in zip(q, table, lengths.tolist(), strict=True):
        if bug == "reads the whole last page":
            length += -length % slots
        if bug == "stops at 256 keys":
            length = min(length, 256)
        if bug == "keeps page numbers in 8 bits":
            pages = pages % 256
        k, v = (x[pages].flatten(0, 1)[:length].transpose(0, 1) for x in (key_pages, value_pages))
        k, v = (for_each_query_head(x, len(query), bug) for x in (k, v))
        blocks = ((k[:, s], v[:, s], torch.tensor(True)) for s in tiles(length))
        results.append(online_softmax(query[:, None], blocks, bug)[:, 0])
    return torch.stack(results)


def experts_reference(x, router_logits, up, down):
    weights, chosen = router_logits.float().softmax(-1).topk(2)
    weights = weights / weights.sum(-1, keepdim=True)
    hidden = functional.silu(torch.einsum("td,tkdh->tkh", x.float(), up[chosen].float()))
    outputs = torch.einsum("tkh,tkhd->tkd", hidden, down[chosen].float())
    return (weights[..., None] * outputs).sum(1).to(x.dtype)


def experts(x, router_logits, up, down, bug=None):
    logits, chosen = router_logits.float().topk(2)
    weights = logits.softmax(-1)
    if bug == "does not renormalise the weights":
        weights = router_logits.float().softmax(-1).gather(1, chosen)
    result = torch.zeros(x.shape)
    for expert in range(min(len(up), 8) if bug == "has room for 8 experts" else len(up)):
        tokens, slots = (chosen == expert).nonzero(as_tuple=True)
        if bug == "drops an expert's tokens after 32":
            tokens, slots = tokens[:32], slots[:32]
        spans = tiles(x.shape[1], bug == "leaves the tail out of the first product")
        hidden = torch.zeros(len(tokens), up.shape[2])
        for span in spans:
            hidden += x[tokens, span].float() @ up[expert, span].float()
        output = functional.silu(hidden).to(x.dtype).float() @ down[expert].float()
        result.index_add_(0, tokens, weights[tokens, slots, None] * output)
    return result.to(x.dtype)


def normal(dtype, *shapes):
    return [torch.randn(shape).to(dtype) for shape in shapes]


def paged_examples(dtype):
    table = torch.randperm(24, dtype=torch.int32)[:15].reshape(3, 5)
    lengths = torch.tensor([80, 16, 48], dtype=torch.int32)
    return [*normal(dtype, (3, 4, 32), (24, 16, 2, 32), (24, 16, 2, 32)), table, lengths]


def experts_examples(dtype):
    x, logits, up, down = normal(dtype, (16, 64), (16, 4), (4, 64, 32), (4, 32, 64))
    return [x, logits, up / 8, down / 8]


@dataclass(frozen=True)
class Subject:
    kernel: Callable
    reference: Callable
    examples: Callable  # from a dtype, to the arguments of a typical test
    bugs: tuple[str, ...]


SUBJECTS = {
    "RMS norm": Subject(
        rms_norm,
        rms_norm_reference,
        lambda dtype: normal(dtype, (4, 256), (256,)),
        (
            "leaves the tail out of the sum",
            "divides by the padded length",
            "divides by n - 1",
            "sums only the first 1,024",
            "sums in 16 bits",
            "squares in 16 bits",
            "adds epsilon outside the root",
            "has the wrong epsilon",
            "ignores the strides of x",
            "ignores the stride of the weight",
            "uses x as scratch space",
        ),
    ),
    "SwiGLU": Subject(
        swiglu,
        swiglu_reference,
        lambda dtype: normal(dtype, (4, 256), (4, 256)),
        (
            "leaves the tail unwritten",
            "reads up with the strides of gate",
            "overflows in exp(x) / (1 + exp(x))",
            "clamps the gate at 10",
            "has log2(e) as 1.44",
        ),
    ),
    "flash attention": Subject(
        attention,
        attention_reference,
        lambda dtype: normal(dtype, (1, 4, 128, 32), (1, 2, 128, 32), (1, 2, 128, 32)),
        (
            "does not rescale the output",
            "does not rescale the sum",
            "starts the maximum at 0",
            "subtracts no maximum",
            "scales by the root of d + 1",
            "skips the last keys after a whole block",
            "lets a block's last query see the next key",
            "takes key head h % groups",
            "ignores the strides of v",
        ),
    ),
    "paged attention": Subject(
        paged,
        paged_reference,
        paged_examples,
        (
            "reads the whole last page",
            "stops at 256 keys",
            "keeps page numbers in 8 bits",
            "ignores the strides of the table",
            "takes key head h % groups",
        ),
    ),
    "top-2 experts": Subject(
        experts,
        experts_reference,
        experts_examples,
        (
            "does not renormalise the weights",
            "has room for 8 experts",
            "drops an expert's tokens after 32",
            "leaves the tail out of the first product",
        ),
    ),
}
