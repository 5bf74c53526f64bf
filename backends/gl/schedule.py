"""The choices that change how work is split but not its meaning, and the passes that they give."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from conformance import Node
from conformance.ops import evaluate

from . import primitives as p
from .lengths import Number, Varying, ceil_divide, derive, modulo
from .primitives import apply, primitive, reshape

LONGEST = 2**31 - 1  # of any node, so that an int32 can index it


@dataclass(frozen=True)
class Schedule:
    """The defaults are for a graph with no seed.

    llvmpipe silently ends all loops after 65,535 trips of one invocation, and a GPU's watchdog ends
    a long shader. So longer work goes in passes, and no schedule exceeds the default `chunk`,
    `matmul_chunk` or `fused_ops`. The longest loop of an op is a float64 fmod's 2,100 trips.
    """

    group_size: int = 64  # invocations in a workgroup
    chunk: int = 128  # terms that one invocation of a reduction takes
    matmul_chunk: int = 4096
    tile_rows: int = 8  # of the output that one invocation of a matmul computes
    tile_columns: int = 8  # a multiple of 4
    fused_ops: int = 24  # in one shader

    @classmethod
    def of(cls, seed: int | None) -> "Schedule":
        if seed is None:
            return cls()
        choose = random.Random(seed).choice
        return cls(
            group_size=choose([1, 3, 8, 20, 32, 128, 256, 1024]),  # OpenGL promises 1,024
            chunk=choose([3, 4, 7, 16, 32, 100]),
            matmul_chunk=choose([4, 8, 12, 20, 64]),
            tile_rows=choose([1, 2, 3, 4, 6]),
            tile_columns=choose([4, 8, 12, 16]),
            fused_ops=choose([1, 2, 6, 24]),
        )

    def __str__(self) -> str:
        return (
            f"groups of {self.group_size}, reductions in chunks of {self.chunk}, matmul in tiles "
            f"of {self.tile_rows}x{self.tile_columns} and chunks of {self.matmul_chunk}, "
            f"up to {self.fused_ops} fused ops"
        )

    def split(self, roots: Sequence[Node]) -> list[Node]:
        """The same values, with each reduction, scan and matmul as passes that a shader can do."""

        def step(node: Node, args: list[Node]) -> Node:
            match node.op:
                case "reduce_rows":
                    return self._reduce(node.attrs["reduction"], *args)
                case "scan_rows":
                    passes = self._passes(node.shape[1])
                    return self._scan(node.attrs["reduction"], args[0], passes)
                case "batched_matmul":
                    return reshape(self._matmul(*args), node.shape)
            return node if tuple(args) == node.args else replace(node, args=tuple(args))

        return evaluate(roots, step)

    def _passes(self, length: Number) -> int:
        """How many folds leave one total. A length that varies gets enough for any."""
        length = LONGEST if isinstance(length, Varying) else length
        passes = 0
        while length != 1:
            length, passes = max(1, ceil_divide(length, self.chunk)), passes + 1
        return passes

    def _fold(self, reduction: str, x: Node) -> Node:
        """The total of each chunk of each row. An empty row has one, which is the identity."""
        shape = x.shape[0], derive(max, 1, ceil_divide(x.shape[1], self.chunk))
        return primitive("fold", [x], shape, x.dtype, reduction=reduction)

    def _reduce(self, reduction: str, x: Node) -> Node:
        for _ in range(self._passes(x.shape[1])):
            x = self._fold(reduction, x)
        return reshape(x, (x.shape[0], 1))

    def _scan(self, reduction: str, x: Node, passes: int) -> Node:
        """Each chunk starts from the running total of the chunks before it."""
        totals = self._fold(reduction, x)
        if passes > 1:
            totals = self._scan(reduction, totals, passes - 1)
        else:
            totals = p.full(totals.shape, 0, x.dtype)  # a row is one chunk, so they are not read
        return primitive("scan", [x, totals], x.shape, x.dtype, reduction=reduction)

    def _matmul(self, x: Node, y: Node) -> Node:
        """Pad to whole tiles, and make each chunk of a long depth one more matrix of the batch."""
        (batch, rows, depth), columns = x.shape, y.shape[2]
        if 1 in (rows, columns):  # most of a tile would be padding
            left, right = reshape(x, (*x.shape, 1)), reshape(y, (batch, 1, *y.shape[1:]))
            return self._reduce("sum", p.as_rows(apply("multiply", left, right), [2]))
        chunks = derive(max, 1, ceil_divide(depth, self.matmul_chunk))
        chunk = 4 * ceil_divide(depth, 4 * chunks)
        x = p.pad(x, [(0, 0), (0, modulo(-rows, self.tile_rows)), (0, chunks * chunk - depth)])
        y = p.pad(
            y, [(0, 0), (0, chunks * chunk - depth), (0, modulo(-columns, self.tile_columns))]
        )
        height, width = x.shape[1], y.shape[2]
        x = p.transpose(reshape(x, (batch, height, chunks, chunk)), (0, 2, 1, 3))
        factors = (
            reshape(x, (batch * chunks, height, chunk)),
            reshape(y, (batch * chunks, chunk, width)),
        )
        partials = primitive("tiled_matmul", factors, (batch, chunks, height, width), x.dtype)
        partials = p.narrow(p.narrow(partials, 2, 0, rows), 3, 0, columns)
        return self._reduce("sum", p.as_rows(partials, [1]))
