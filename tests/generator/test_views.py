import numpy as np
import pytest

from conformance import Graph, Random
from conformance.backends.numpy import TABLE
from conformance.generator.builder import Builder, Joint
from conformance.generator.views import VIEWS
from conformance.ops import op

SHAPE = (2, 3, 4, 5)


def seen(name):
    builder = Builder()
    view = builder.view(name, SHAPE)
    wanted = np.arange(view.size, dtype="float32").reshape(SHAPE)
    (case,) = builder.cases("a/b", "", op("negative", view), {"c": Joint(lambda *_: [wanted])})
    return np.asarray(Graph(view).fold(TABLE, case.inputs(Random("")))), wanted


@pytest.mark.parametrize("name", sorted(VIEWS.keys() - {"repeated", "expanded"}))
def test_an_operand_shows_the_values_that_its_class_chose(name):
    view, wanted = seen(name)
    assert np.array_equal(view, wanted)


def test_no_two_views_have_the_same_strides():
    strides = {seen(name)[0].strides for name in VIEWS}
    assert len(strides) == len(VIEWS)
