"""Write cases in which a runtime easily goes wrong, or refuses what common tools write.

usage: make_fault_cases.py FOLDER

FOLDER/cases is for conformance.py. Each folder in FOLDER/files has a model that returns its input, a file to give
to `inlay run`, and in want.npy what that should read.
"""

import io
import struct
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
from numpy.typing import ArrayLike, NDArray
from onnx import numpy_helper
from PIL import Image, ImageOps

from make_small_cases import f32, noise


def f16(values: ArrayLike, *shape: int) -> NDArray[Any]:
    return f32(values, *shape).astype(np.float16)


def i64(values: ArrayLike, *shape: int) -> NDArray[Any]:
    return np.asarray(values, np.int64).reshape(shape or np.shape(values))


def save(case: Path, opset: int, graph: str, domains: str = "", weights: Iterable[tuple[str, NDArray[Any]]] = ()) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}{domains}]> g {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights)
    case.mkdir(parents=True, exist_ok=True)
    (case / "model.onnx").write_bytes(model.SerializeToString())
    return model


def write(case: Path, opset: int, graph: str, inputs: list[Any], outputs: list[Any], domains: str = "", **weights: NDArray[Any]) -> None:
    """graph is in ONNX's text syntax. A value that is a list is a sequence."""
    model, folder = save(case, opset, graph, domains, weights.items()), case / "test_data_set_0"
    folder.mkdir(exist_ok=True)
    for role, infos, values in (("input", model.graph.input, inputs), ("output", model.graph.output, outputs)):
        for k, (info, value) in enumerate(zip(infos, values, strict=True)):
            convert = numpy_helper.from_list if isinstance(value, list) else numpy_helper.from_array
            (folder / f"{role}_{k}.pb").write_bytes(convert(value, info.name).SerializeToString())


MICROSOFT = ', "com.microsoft": 1'
NORMALISED = "(float16[1,1,2] x) => (float16[1,1,2] y) { c = Conv(x, w)  y = BatchNormalization(c, scale, bias, mean, variance) }"


def wrong(root: Path) -> None:
    write(
        root / "align_corners_reaches_the_last_pixel",
        13,
        """(float[1,1,1,7] x) => (float[1,1,1,3] y) <float[4] s = {1,1,1,0.5}> {
        y = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, "", s) }""",
        [f32(range(7), 1, 1, 1, 7)],
        [f32([0, 3, 6], 1, 1, 1, 3)],
    )
    write(
        root / "loop_breaks_without_a_condition_input",
        16,
        """(float x) => (float y) <int64 n = {10}, float most = {5}> {
        y = Loop(n, "", x) <body = b (int64 i, bool c, float v) => (bool d, float o) { o = Add(v, v)  d = Less(o, most) }> }""",
        [f32(1)],
        [f32(8)],
    )
    write(
        root / "loop_counter_is_a_vector",
        13,
        """(int64 n, float[2,2] x) => (float[a,b] y) <bool go = {1}> {
        y = Loop(n, go) <body = b (int64[1] i, bool c) => (bool d, float[2] o) {
            d = Identity(c)  row = Gather(x, i)  o = ReduceMax<axes=[0], keepdims=0>(row) }> }""",
        [i64(2), f32([1, 2, 3, 4], 2, 2)],
        [f32([1, 2, 3, 4], 2, 2)],
    )
    write(
        root / "input_overrides_its_default",
        13,
        "(float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }",
        [f32([0, 0]), f32([5, 5])],
        [f32([5, 5])],
        w=f32([1, 1]),
    )
    write(
        root / "item_is_unlike_the_declared_one",
        13,
        """(seq(float[2]) s) => (float[n] y)
        <int64 at = {0}, int64[1] start = {0}, int64[1] end = {2}> { x = SequenceAt(s, at)  y = Slice(x, start, end) }""",
        [[f32([1, 2, 3])]],
        [f32([1, 2])],
    )
    write(
        root / "folded_float16_weight_overflows",
        15,
        NORMALISED,
        [f16([2**-10, 0], 1, 1, 2)],
        [f16([256 * 2**-10 / np.sqrt(1e-5), 0], 1, 1, 2)],
        w=f16([256], 1, 1, 1),
        scale=f16([1]),
        bias=f16([0]),
        mean=f16([0]),
        variance=f16([0]),
    )
    zeros = np.zeros((1, 1, 2, 2), np.float32)
    write(
        root / "attention_23_broadcasts_its_mask",
        23,
        """(float[1,1,2,2] q, float[1,1,2,2] k, float[1,1,2,1] v, float[2,1] m)
        => (float[1,1,2,1] y) { y = Attention(q, k, v, m) }""",
        [zeros, zeros, f32([1, 3], 1, 1, 2, 1), f32([0, 0], 2, 1)],
        [f32([2, 2], 1, 1, 2, 1)],
    )
    write(
        root / "negative_softcap_is_none",
        23,
        """(float[1,1,1,1] q, float[1,1,2,1] k, float[1,1,2,1] v)
        => (float[1,1,1,1] y) { y = Attention<softcap=-1.0>(q, k, v) }""",
        [f32([1], 1, 1, 1, 1), f32([0, 4], 1, 1, 2, 1), f32([0, 1], 1, 1, 2, 1)],
        [f32([1 / (1 + np.exp(-4))], 1, 1, 1, 1)],
    )
    large = i64([2**53 + 1, 2**53 + 3], 1, 1, 1, 2)
    write(
        root / "nearest_sample_keeps_int64",
        20,
        """(int64[1,1,1,2] x, float[1,1,2,2] grid) => (int64[1,1,1,2] y) {
        y = GridSample<mode="nearest">(x, grid) }""",
        [large, f32([-0.5, 0, 0.5, 0], 1, 1, 2, 2)],
        [large],
    )
    write(
        root / "same_upper_transpose_pads_at_the_end",
        11,
        """(float[1,1,2] x) => (float[1,1,4] y) <float[1,1,1] w = {1}> {
        y = ConvTranspose<strides=[2], auto_pad="SAME_UPPER", output_shape=[4]>(x, w) }""",
        [f32([1, 2], 1, 1, 2)],
        [f32([1, 0, 2, 0], 1, 1, 4)],
    )
    write(
        root / "squeeze_by_no_axes_drops_all",
        13,
        "(float[1,2,1] x) => (float[2] y) { y = Squeeze(x, axes) }",
        [f32([1, 2], 1, 2, 1)],
        [f32([1, 2])],
        axes=i64([]),
    )


def refused(root: Path) -> None:
    write(
        root / "reshape_by_a_computed_zero",
        18,
        """(float[a,b] x, float[c] z) => (int64[2] y) <int64[1] rest = {-1}> {
        n = Shape(z)  to = Concat<axis=0>(n, rest)  r = Reshape(x, to)  y = Shape(r) }""",
        [noise(2, 3), f32([])],
        [i64([2, 3])],
    )
    write(
        root / "concat_skips_an_empty_operand",
        13,
        "(float[a,b] past, float[c,2] x) => (float[d,2] y) { y = Concat<axis=0>(past, x) }",
        [noise(0, 0), f32([1, 2], 1, 2)],
        [f32([1, 2], 1, 2)],
    )
    write(
        root / "equal_initializer_given_twice",
        13,
        "(float[2] x) => (float[2] y) <float[2] w = {1,2}> { y = Add(x, w) }",
        [f32([1, 1])],
        [f32([2, 3])],
        w=f32([1, 2]),
    )
    write(
        root / "ml_opset_is_not_imported",
        13,
        """(string[2] x) => (int64[2] y) {
        y = ai.onnx.ml.CategoryMapper<cats_strings=["a","b"], cats_int64s=[4,5], default_int64=-1>(x) }""",
        [np.array(["b", "z"], object)],
        [i64([5, -1])],
    )
    codes, scales = (noise(3, 32) % 16).astype(np.uint8), f32([1, 2, 3, 4, 5, 6], 3, 2)
    write(
        root / "gather_block_quantized",
        21,
        """(int64[2] i) => (float[2,32] y) {
        y = com.microsoft.GatherBlockQuantized<bits=4, block_size=16, gather_axis=0, quantize_axis=1>(table, i, scales) }""",
        [i64([2, 0])],
        [((f32(codes) - 8) * scales.repeat(16, 1))[[2, 0]]],
        MICROSOFT,
        table=codes[:, ::2] | codes[:, 1::2] << 4,
        scales=scales,
    )
    x, w, b = noise(1, 3, 4), noise(4, 12), noise(12)
    q, k, v = (part.reshape(1, 3, 2, 2).swapaxes(1, 2) for part in np.split(x @ w / 64 + b / 8, 3, -1))
    scores = np.exp(q @ k.swapaxes(2, 3) / np.sqrt(2))
    write(
        root / "quantized_attention",
        13,
        """(uint8[1,3,4] x) => (float[1,3,4] y) <float s = {0.125}, uint8 z = {8}, int8 o = {0}> {
        y = com.microsoft.QAttention<num_heads=2>(x, w, b, s, s, "", z, o) }""",
        [(x + 8).astype(np.uint8)],
        [f32((scores / scores.sum(-1, keepdims=True) @ v).swapaxes(1, 2), 1, 3, 4)],
        MICROSOFT,
        w=w.astype(np.int8),
        b=b / 8,
    )


def npy(header: str, version: int = 1) -> bytes:
    length = "<H" if version == 1 else "<I"
    text = header + " " * (-(len(header) + 9 + struct.calcsize(length)) % 64) + "\n"
    return b"\x93NUMPY" + bytes([version, 0]) + struct.pack(length, len(text)) + text.encode() + f32(range(6)).tobytes()


def put(case: Path, declared: str, suffix: str, data: bytes, want: ArrayLike) -> None:
    save(case, 18, f"({declared} x) => ({declared} y) {{ y = Identity(x) }}")
    (case / f"x.{suffix}").write_bytes(data)
    np.save(case / "want.npy", np.asarray(want))


def put_jpeg(case: Path, orientation: int, subsampling: int) -> None:
    """Values may differ from Pillow's by a few levels."""
    pixels, encoded, exif = np.zeros((32, 48, 3), np.uint8), io.BytesIO(), Image.Exif()
    pixels[:, :16, 0], pixels[:, 16:, 2], pixels[:8, :, 1], exif[274] = 255, 255, 200, orientation
    Image.fromarray(pixels).save(encoded, "JPEG", quality=95, exif=exif, subsampling=subsampling)
    put(case, "uint8[1,h,w,3]", "jpg", encoded.getvalue(), np.asarray(ImageOps.exif_transpose(Image.open(encoded)))[None])


def files(root: Path) -> None:
    start = "{'descr': '<f4', 'fortran_order': False, 'shape': "
    put(root / "npy_without_a_last_comma", "float[a,b]", "npy", npy(start + "(6, 1)}"), f32(range(6), 6, 1))
    put(root / "npy_version_3", "float[a,b]", "npy", npy(start + "(2, 3), }", 3), f32(range(6), 2, 3))
    put(root / "csv_strings_hold_a_bar", "string[a,b]", "csv", b"red,a|b\nblue,c|d\n", [["red", "a|b"], ["blue", "c|d"]])
    put(root / "csv_empty_string_is_a_row", "string[a,b]", "csv", b'good\n""\nbad\n', [["good"], [""], ["bad"]])
    put(root / "text_has_a_comma", "string[n]", "txt", b"Hello, world\n", ["Hello, world"])
    put_jpeg(root / "jpeg_from_a_phone_held_upright", 6, subsampling=0)
    put_jpeg(root / "jpeg_chroma_is_interpolated", 1, subsampling=2)


if __name__ == "__main__":
    wrong(Path(sys.argv[1], "cases"))
    refused(Path(sys.argv[1], "cases"))
    files(Path(sys.argv[1], "files"))
