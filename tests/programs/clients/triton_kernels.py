"""Triton's kernels against CPU PyTorch. The arguments name those to run."""

import sys

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

torch.manual_seed(1)


@triton.jit
def add_kernel(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(x + at, mask=at < n) + tl.load(y + at, mask=at < n)  # reads both
    tl.store(out + at, total, mask=at < n)


def add():
    x, y, out = torch.rand(10_001), torch.rand(10_001), torch.empty(10_001)
    add_kernel[(10,)](x, y, out, x.numel(), BLOCK=1024)
    assert torch.equal(out, x + y)


def autotuned():
    """One block leaves all other SMs idle, so simulated time has to prefer many."""
    configs = [triton.Config({"BLOCK": block}) for block in (16384, 512)]
    tuned = triton.autotune(configs, key=["n"])(add_kernel)
    x, out = torch.rand(16384), torch.empty(16384)
    tuned[lambda meta: (16384 // meta["BLOCK"],)](x, x, out, x.numel())
    assert torch.equal(out, x + x) and tuned.best_config.kwargs == {"BLOCK": 512}


@triton.jit
def softmax_kernel(x, out, columns, BLOCK: tl.constexpr):
    at, inside = tl.program_id(0) * columns + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < columns
    row = tl.load(x + at, mask=inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), mask=inside)


def softmax():
    x, out = torch.randn(37, 781), torch.empty(37, 781)
    softmax_kernel[(37,)](x, out, 781, BLOCK=1024)
    torch.testing.assert_close(out, x.softmax(1))


@triton.jit
def layer_norm_kernel(x, weight, bias, out, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * columns + column, column < columns
    row = tl.load(x + at, mask=inside, other=0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row, 0) / columns, 0)
    normal = centred / tl.sqrt(tl.sum(centred * centred, 0) / columns + 1e-5)
    tl.store(out + at, normal * tl.load(weight + column, mask=inside) + tl.load(bias + column, mask=inside), inside)


def layer_norm():
    x, weight, bias = torch.randn(20, 500).half(), torch.rand(500), torch.rand(500)
    out = torch.empty(20, 500)
    layer_norm_kernel[(20,)](x, weight, bias, out, 500, BLOCK=512)
    torch.testing.assert_close(out, torch.nn.functional.layer_norm(x.float(), (500,), weight, bias))


@triton.jit
def matmul_kernel(a, b, c, N: tl.constexpr, K: tl.constexpr, B_ROW: tl.constexpr, B_COLUMN: tl.constexpr):
    rows, columns = tl.program_id(0) * 128 + tl.arange(0, 128), tl.program_id(1) * 64 + tl.arange(0, 64)
    total = tl.zeros((128, 64), c.dtype.element_ty)
    for start in range(0, K, 64):
        inner = start + tl.arange(0, 64)
        left = tl.load(a + rows[:, None] * K + inner[None, :])
        right = tl.load(b + inner[:, None] * B_ROW + columns[None, :] * B_COLUMN)
        total = tl.dot(left, right, total, out_dtype=c.dtype.element_ty)
    tl.store(c + rows[:, None] * N + columns[None, :], total)


def small_integers(rows, columns, dtype):
    """Every type holds these, their products and their sums exactly."""
    return torch.randint(-2, 3, (rows, columns)).to(dtype)


def stages(element_bytes):
    """As many as shared memory has room for."""
    if triton.runtime.driver.active.get_current_target().backend == "hip":
        return 2 if element_bytes < 8 else 1
    return 3 if element_bytes < 8 else 2


def matmul(types=((torch.float16, torch.float32),)):
    for index, (factor, total) in enumerate(types):
        a, c = small_integers(256, 256, factor), torch.empty(256, 128, dtype=total)
        b = small_integers(128, 256, factor).T if index % 2 else small_integers(256, 128, factor)
        matmul_kernel[(2, 2)](a, b, c, 128, 256, *b.stride(), num_stages=stages(a.itemsize))
        assert torch.equal(c.double(), a.double() @ b.double()), factor


def matmul_types():
    types = [(torch.bfloat16, torch.float32), (torch.float16, torch.float16), (torch.float32, torch.float32)]
    types += [(torch.int8, torch.int32), (torch.float64, torch.float64)]
    target = triton.runtime.driver.active.get_current_target()
    if target.arch == "gfx942":
        types += [(torch.float8_e4m3fnuz, torch.float32), (torch.float8_e5m2fnuz, torch.float32)]
    elif target.backend == "cuda" and target.arch >= 89:
        types += [(torch.float8_e4m3fn, torch.float32), (torch.float8_e5m2, torch.float32)]
    matmul(types)


@triton.jit
def scaled_kernel(a, a_scales, b, b_scales, c, K: tl.constexpr, FORMAT: tl.constexpr, IN_A_BYTE: tl.constexpr):
    lines, BYTES = tl.arange(0, 128)[:, None], K // IN_A_BYTE
    total = tl.zeros((128, 128), tl.float32)
    for step in range(K // 128):
        at = lines * BYTES + step * (128 // IN_A_BYTE) + tl.arange(0, 128 // IN_A_BYTE)[None, :]
        scale = lines * (K // 32) + step * 4 + tl.arange(0, 4)[None, :]
        left, right = tl.load(a + at), tl.load(b + at).T
        total = tl.dot_scaled(left, tl.load(a_scales + scale), FORMAT, right, tl.load(b_scales + scale), FORMAT, total)
    tl.store(c + lines * 128 + tl.arange(0, 128)[None, :], total)


def block_scaled():
    """Every 32 values of a row share a power of two."""
    fp4 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
    codes, exponents = torch.randint(0, 16, (2, 128, 512)), torch.randint(126, 129, (2, 128, 16), dtype=torch.uint8)
    values = fp4[codes] * (2.0 ** (exponents - 127.0)).repeat_interleave(32, 2)
    nibbles = (codes[..., ::2] | codes[..., 1::2] << 4).to(torch.uint8)
    for name, in_a_byte, (a, b) in [("e2m1", 2, nibbles), ("e4m3", 1, fp4[codes].to(torch.float8_e4m3fn))]:
        c = torch.empty(128, 128)
        scaled_kernel[(1,)](a, exponents[0], b, exponents[1], c, 512, name, in_a_byte, num_stages=2)
        assert torch.equal(c, values[0] @ values[1].T), name


@triton.jit
def described_kernel(a, b, c, K: tl.constexpr):
    row, column = tl.program_id(0) * 64, tl.program_id(1) * 64
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, K, 32):
        total = tl.dot(a.load([row, start]), b.load([column, start]).T, total)
    c.store([row, column], total)


def described():
    """The tiles reach past the tensors, where a tensor copy reads zeros and writes nothing."""
    a, b, c = small_integers(100, 72, torch.float16), small_integers(120, 72, torch.float16), torch.empty(100, 120)
    tiles = zip((a, b, c), ([64, 32], [64, 32], [64, 64]), strict=True)
    described_kernel[(2, 2)](*(TensorDescriptor.from_tensor(tensor, tile) for tensor, tile in tiles), 72)
    assert torch.equal(c, a.float() @ b.float().T)


@triton.jit
def attention_kernel(q, k, v, out, scale, LENGTH: tl.constexpr, WIDTH: tl.constexpr):
    rows, features = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, WIDTH)[None, :]
    head = tl.program_id(1) * LENGTH * WIDTH
    queries = tl.load(q + head + rows[:, None] * WIDTH + features)
    highest, mass = tl.full((64,), -float("inf"), tl.float32), tl.zeros((64,), tl.float32)
    total = tl.zeros((64, WIDTH), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * 64, 64):
        keys = start + tl.arange(0, 64)
        at = head + keys[:, None] * WIDTH + features
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * scale
        scores = tl.where(rows[:, None] >= keys[None, :], scores, -1e6)
        higher = tl.maximum(highest, tl.max(scores, 1))
        weights, fading = tl.exp(scores - higher[:, None]), tl.exp(highest - higher)
        total = tl.dot(weights.to(tl.float16), tl.load(v + at), total * fading[:, None])
        highest, mass = higher, mass * fading + tl.sum(weights, 1)
    tl.store(out + head + rows[:, None] * WIDTH + features, total / mass[:, None])


def attention(heads=2, length=256):
    (q, k, v), out = torch.randn(3, heads, length, 64).half(), torch.empty(heads, length, 64)
    attention_kernel[(length // 64, heads)](q, k, v, out, 0.125, length, 64)
    expected = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True)
    torch.testing.assert_close(out, expected, atol=2e-3, rtol=0)


def gpt2_attention():
    attention(heads=12, length=1024)


for name in sys.argv[1:]:
    globals()[name]()
print("PASS")
