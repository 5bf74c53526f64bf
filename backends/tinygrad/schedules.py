"""Makes tinygrad compile each kernel under legal opts that a seed chooses.

It imports nothing of this project, because stand-alone scripts include it.
"""

import dataclasses
import math
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tinygrad import codegen
from tinygrad.codegen.opt import KernelOptError, Opt, OptOps
from tinygrad.codegen.opt.postrange import Scheduler

# The seed picks a recipe, so that a case means the same kinds of opt on every device, and then
# the axis and amount of each step. A step that the device or kernel does not allow is skipped.
RECIPES = (
    "UPCAST UNROLL UPCAST",
    "THREAD LOCAL UPCAST UNROLL",
    "PADTO UPCAST",
    "PADTO_SUM UNROLL",
    "GROUP UNROLL UPCAST",
    "TC UPCAST UNROLL LOCAL",
    "SWAP LOCAL GROUPTOP UPCAST",
    "PADTO PADTO_SUM LOCAL GROUP",
    "UNROLL UNROLL UPCAST THREAD",
    "LOCAL LOCAL UPCAST GROUP UNROLL",
)
AMOUNTS = (2, 3, 4, 5, 7, 8, 16, 17, 32)
MOST_UNROLLED = 64  # copies of a kernel's body, each of which takes time to compile
MOST_THREADS = 256  # in a group


@contextmanager
def seeded_opts(seed: int) -> Iterator[None]:
    """Bit 32 + k of the seed leaves out step k, so that a failure can be shrunk."""
    apply_opts = codegen.apply_opts

    def with_chosen_opts(ast: Any, renderer: Any, **options: Any) -> Any:
        scheduler = Scheduler(ast, renderer)
        scheduler.convert_loop_to_global()
        opts = choose_opts(scheduler, seed % 2**32, left_out=seed >> 32)
        ast = ast.replace(arg=dataclasses.replace(ast.arg, opts_to_apply=tuple(opts)))
        return apply_opts(ast, renderer, **options)

    codegen.apply_opts = with_chosen_opts
    try:
        yield
    finally:
        codegen.apply_opts = apply_opts


def choose_opts(scheduler: Any, seed: int, left_out: int) -> list[Any]:
    lengths = [length for length in scheduler.full_shape if isinstance(length, int)]
    chance = random.Random(f"{seed} {lengths}")
    whole = shrunk = scheduler
    for position, step in enumerate(RECIPES[seed % len(RECIPES)].split()):
        # Only `random()` gives the same numbers in every version of Python.
        for opt in sorted(candidates(whole, step), key=lambda _: chance.random()):
            if after := applied(whole, opt):
                whole = after
                if not left_out >> position & 1:
                    shrunk = applied(shrunk, opt) or shrunk
                break
    return list(shrunk.applied_opts)


def candidates(scheduler: Any, step: str) -> list[Any]:
    axes = range(scheduler.shape_len)
    summed = [axis for axis in axes if scheduler.axis_types[axis].name == "REDUCE"]
    match step:
        case "TC":  # any tensor core that fits, with the axes padded to its size if need be
            return [Opt(OptOps.TC, choice, (-1, 2, 1)) for choice in range(4)]
        case "SWAP":
            return [Opt(OptOps.SWAP, first, second) for second in axes for first in range(second)]
        case "PADTO" | "PADTO_SUM":
            return [
                Opt(OptOps.PADTO, axis, multiple)
                for axis in axes
                if (axis in summed) == (step == "PADTO_SUM")
                for multiple in (4, 8, 32)
                if isinstance(length := scheduler.full_shape[axis], int) and length % multiple
            ]
    return [Opt(OptOps[step], axis, amount) for axis in axes for amount in AMOUNTS]


def applied(scheduler: Any, opt: Any) -> Any:
    """A copy of the scheduler after the opt, or None if that is illegal or too large."""
    after = scheduler.copy()
    try:
        after.apply_opt(opt)
    except KernelOptError:
        return None

    def extent(*kinds: str) -> int:
        axes = zip(after.full_shape, after.axis_types, strict=True)
        return math.prod(length for length, kind in axes if kind.name in kinds)

    core = getattr(after, "tensor_core", None)
    most_unrolled = 4 * math.prod(core.dims) // core.threads if core else MOST_UNROLLED
    fits = extent("UPCAST", "UNROLL") <= most_unrolled
    return after if fits and extent("WARP", "LOCAL", "GROUP_REDUCE") <= MOST_THREADS else None
