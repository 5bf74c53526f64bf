"""Reading a model and its inputs."""

import numpy as np
import onnx
import pytest

from conformance.networks import inputs
from conformance.networks.reading import read_model
from conformance.onnx.importer.model_file import load
from conformance.support.errors import UsageError

IDS = np.arange(6).reshape(2, 3)


@pytest.fixture
def path(tmp_path, encoder):
    options = {"save_as_external_data": True, "size_threshold": 0, "location": "weights.bin"}
    onnx.save(encoder(), tmp_path / "m.onnx", **options)
    return tmp_path / "m.onnx"


def test_made_up_inputs_are_token_ids_and_a_mask_of_ones(path):
    sizes = inputs.choose_sizes(load(path), {"batch": 20})
    arrays = inputs.make_up(load(path), sizes, (0, 1))
    assert sizes == {"batch": 20, "length": 32}
    assert set(arrays["ids"].flat) == set(range(50))
    assert (arrays["attention_mask"] == 1).all()


@pytest.mark.parametrize(
    ("sizes", "message"),
    [({"lenght": 3}, "Did you mean 'length'"), ({"length": 10**12}, "over the limit")],
)
def test_a_wrong_size_is_refused(path, sizes, message):
    with pytest.raises(UsageError, match=message):
        read_model(path, None, sizes)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"ids": IDS}, "lacks the input 'attention_mask'"),
        ({"arr_0": IDS}, "'arr_0', which is not an input. The model's inputs are 'ids', 'att"),
        ({"ids": IDS, "attention_mask": IDS[0]}, r"shape \[3\], not \[batch=2, length=3\]"),
        ({"ids": IDS, "attention_mask": IDS.T}, r"shape \[3, 2\], not \[batch=2, length=3\]"),
        ({"ids": IDS / 2, "attention_mask": IDS}, "float64 values that are not int64"),
        ({"ids": IDS * 99, "attention_mask": IDS}, r"embed \(Gather\).*495, for an axis of 50"),
        ({"ids": IDS.astype(object), "attention_mask": IDS}, "cannot read the arrays"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(path, arrays, message):
    np.savez(path.with_name("in.npz"), **arrays)
    with pytest.raises(UsageError, match=message):
        read_model(path, path.with_name("in.npz"), {})


def test_inputs_of_a_near_dtype_or_another_order_are_converted(path):
    ids = np.asfortranarray(IDS.astype(">i4"))
    np.savez_compressed(path.with_name("in.npz"), ids=ids, attention_mask=IDS > 0)
    arrays, sizes = inputs.read(load(path), path.with_name("in.npz"))
    assert (arrays["ids"].dtype, arrays["ids"].tobytes()) == (np.int64, IDS.tobytes())
    assert sizes == {"batch": 2, "length": 3}


def test_a_file_of_one_array_is_not_taken_for_inputs(path):
    np.save(path.with_name("in.npy"), IDS)
    with pytest.raises(UsageError, match=r"is not an \.npz file"):
        read_model(path, path.with_name("in.npy"), {})


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("m.onnx", lambda data: b"", "not an ONNX model"),
        ("m.onnx", lambda data: data[:-40], "not an ONNX model, or is cut short"),
        ("m.onnx", lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("m.onnx", None, "cannot read .*m.onnx: No such file"),
        ("weights.bin", lambda data: data[:-40], "cannot read the weight 'b2' from .*weights.bin"),
        (
            "weights.bin",
            lambda data: b"version https://git-lfs.github.com/spec/v1\n",
            "bin is a Git",
        ),
        ("weights.bin", None, "weights.bin, which is missing"),
    ],
)
def test_a_damaged_or_missing_file_is_named(path, name, change, message):
    file = path.with_name(name)
    if change:
        file.write_bytes(change(file.read_bytes()))
    else:
        file.unlink()
    with pytest.raises(UsageError, match=message):
        load(path)


def test_weights_are_found_through_a_hub_caches_links_but_not_outside_it(path):
    snapshot = path.parent / "snapshot"
    snapshot.mkdir()
    for name in ("m.onnx", "weights.bin"):
        (snapshot / name).symlink_to(path.with_name(name))
    assert load(snapshot / "m.onnx").initializers["table"].shape == (50, 24)
    (snapshot / "copy.onnx").write_bytes(path.read_bytes())
    with pytest.raises(UsageError, match="cannot read the weight"):
        load(snapshot / "copy.onnx")


def test_floats_that_overflow_the_models_dtype_are_refused(tmp_path, build_model):
    onnx.save(build_model("m (float16[2] x) => (float16[] y) { y = Neg(x) }"), tmp_path / "m.onnx")
    np.savez(tmp_path / "in.npz", x=[1, 1e6])
    with pytest.raises(UsageError, match=r"'x' has 1000000\.0, which overflows float16"):
        read_model(tmp_path / "m.onnx", tmp_path / "in.npz", {})
