# unary/abs/int32/ordinary on mine.py:MineBackend
# abs(a) where a: int32[1]
#
# 1 of 1 values is wrong; at 1 (0x1) got 2 (0x2), wanted 1 (0x1)
#
# This script exits with an error for as long as the fault is there.

import os

from conformance import Graph, op, tensor
from conformance.repro import load_backend

os.chdir(os.path.join(os.path.dirname(os.path.abspath(__file__)), '.'))
n0 = tensor(0, (1,), 'int32')
n1 = op('abs', n0)
kernel = load_backend('mine.py:MineBackend').compile(Graph(n1))

import numpy as np

a = np.array([1], "int32")
got = kernel(a)

got = got.ravel()
wanted = np.array([1], "int32")
right = got == wanted
assert right.all(), f"got {got.ravel()[~right][0]}, wanted {wanted[~right][0]}"
print("ok")
