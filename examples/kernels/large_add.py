"""An addition that is large enough for threads. The catalogue's have 65,537 elements at most."""

from conformance import Case, Graph, op, tensor

LENGTH = 2**24


def inputs(random):
    return [random.uniform(-2, 2, LENGTH).astype("float32") for _ in range(2)]


def cases():
    a, b = (tensor(index, (LENGTH,), "float32") for index in range(2))
    yield Case(f"binary/add/float32/{LENGTH}-ordinary", Graph(op("add", a, b)), inputs)
