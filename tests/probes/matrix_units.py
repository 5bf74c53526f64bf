"""Models of matrix units, as backends: `conformance run -b tests/probes/matrix_units.py:H100`.

NVIDIA's align a block of products and the running total to the largest of them, truncate each, add
exactly, and round the sum toward zero. The blocks and fraction bits of float16, and of Hopper's
8-bit floats, are those of the published models (MMA-Sim; Khattak and Mikaitis). The others are
assumed: bfloat16 is like float16, TF32 has half its block, and Blackwell's 8-bit block is Hopper's.
None has been compared with hardware.
"""

from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from conformance.backends.numpy import TABLE, NumpyBackend
from conformance.dtypes import FLOAT8


def to_bits(x, bits, rounding):
    fraction, exponent = np.frexp(x)
    return np.ldexp(rounding(np.ldexp(fraction, bits)), exponent - bits)


@dataclass(frozen=True)
class Unit:
    block: int = 1  # products that are added at once
    fraction_bits: int | None = None  # that each keeps when it is aligned. None: all
    accumulator_bits: int = 24
    rounding: np.ufunc = np.trunc
    operand_bits: int | None = None
    flushes: bool = False

    def read(self, x):
        least, x = ml_dtypes.finfo(x.dtype).smallest_normal, x.astype(np.float64)
        if self.flushes:
            x = np.where(np.abs(x) < float(least), 0 * x, x)
        return to_bits(x, self.operand_bits, self.rounding) if self.operand_bits else x

    def add(self, terms):
        if self.fraction_bits:
            _, exponent = np.frexp(np.abs(terms).max(axis=-1, keepdims=True))
            step = np.ldexp(1.0, exponent - 1 - self.fraction_bits)
            terms = np.trunc(terms / step) * step
        return to_bits(terms.sum(axis=-1), self.accumulator_bits, self.rounding)

    def matmul(self, x, y):
        rows = self.read(np.atleast_2d(x))[..., None, :]
        columns = self.read(y[:, None] if y.ndim == 1 else y).swapaxes(-1, -2)[..., None, :, :]
        total = np.zeros(np.broadcast_shapes(rows.shape, columns.shape)[:-1])
        for start in range(0, rows.shape[-1], self.block):
            block = slice(start, start + self.block)
            products = rows[..., block] * columns[..., block]
            total = self.add(np.concatenate([total[..., None], products], axis=-1))
        total = total[..., 0, :] if x.ndim == 1 else total
        return (total[..., 0] if y.ndim == 1 else total).astype(np.float32)


class Model(NumpyBackend):
    """NumPy, with the matmuls and convolutions of some dtypes done by `units`."""

    units: dict[str, Unit]
    profile = "strict"

    def __init__(self):
        self.table = TABLE | {"matmul": self.matmul, "matmul_wide": self.matmul, "conv": self.conv}

    def probe(self):
        device = f"a model of {type(self).__name__}"
        return replace(super().probe(), device=device, kind="emulated", profile=self.profile)

    def matmul(self, x, y, dtype=None):
        if x.dtype.name in self.units and dtype != "float64":
            return self.units[x.dtype.name].matmul(x, y)
        return TABLE["matmul_wide"](x, y, dtype) if dtype else TABLE["matmul"](x, y)

    def conv(self, x, weight, bias=None, *, stride, dilation, padding, groups):
        space = tuple(range(2, x.ndim))
        reach = [d * (k - 1) + 1 for k, d in zip(weight.shape[2:], dilation, strict=True)]
        windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), *padding]), reach, space)
        windows = windows[:, :, *(slice(None, None, step) for step in (*stride, *dilation))]
        places = windows.shape[2 : x.ndim]
        patches = np.moveaxis(windows, space, range(-len(space), 0))
        filters = weight.reshape(groups, len(weight) // groups, -1)
        patches = patches.reshape(len(x), groups, filters.shape[2], np.prod(places))
        result = self.matmul(filters, patches).reshape(len(x), len(weight), *places)
        return result if bias is None else result + bias.reshape(-1, *[1] * len(space))


def used_for(dtypes, unit):
    return dict.fromkeys(dtypes, unit)


HALVES = ("float16", "bfloat16")


class V100(Model):
    units = used_for(["float16"], Unit(4, 23))


class A100(Model):
    units = used_for(HALVES, Unit(8, 24)) | used_for(["float32"], Unit(4, 24, operand_bits=11))
    profile = "tf32"


class H100(Model):
    units = (
        used_for(HALVES, Unit(16, 25))
        | used_for(["float32"], Unit(8, 25, operand_bits=11))
        | used_for(FLOAT8, Unit(32, 13, accumulator_bits=14))
    )
    profile = "reduced-accumulation"


class B200(Model):
    units = H100.units | used_for(FLOAT8, Unit(32, 25))
    profile = "tf32"


class CDNA2(Model):
    """It flushes 16-bit subnormals. Its order of adding is not modelled."""

    units = used_for(HALVES, Unit(4, rounding=np.rint, flushes=True))
    profile = "strict-ftz"


class HalfAccumulator(Model):
    """float16 products that are also added in float16, as cuBLAS does on request."""

    units = used_for(["float16"], Unit(8, accumulator_bits=11, rounding=np.rint))
    profile = "reduced-accumulation"


class Bfloat16Operands(Model):
    """float32 operands that are rounded to bfloat16, as on a TPU. No bundled profile allows it."""

    units = used_for(["float32"], Unit(2, rounding=np.rint, operand_bits=8))
