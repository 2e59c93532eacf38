"""CuPy against NumPy."""

import cupy
import numpy


def same(compute, *arrays, tolerance=1e-5):
    got, want = compute(cupy, *map(cupy.asarray, arrays)), compute(numpy, *arrays)
    numpy.testing.assert_allclose(got.get(), want, tolerance, tolerance)


random = numpy.random.default_rng(0)
a, b = random.normal(size=(13, 7)).astype("f"), random.normal(size=(7, 5)).astype("f")
same(lambda xp, a: xp.exp(a[a > 0]).cumsum() + a.sum() + a.max(0)[0], a)
same(lambda xp, a, b: a @ b, a, b)
same(lambda xp, a, b: xp.stack([a, -a]).astype("d") @ b, a, b)
same(lambda xp, a: xp.fft.irfft2(xp.fft.rfft2(a) * 2, a.shape) + xp.fft.fft(a).real, a, tolerance=1e-4)
same(lambda xp, a: xp.sort(a, 0) + xp.argsort(a) + xp.lexsort(a.round()), a)
assert cupy.sort(cupy.asarray([1, 3, 0], "u1"), descending=True).tolist() == [3, 1, 0]

kernel = cupy.RawKernel('extern "C" __global__ void twice(float* x) { x[threadIdx.x] *= 2; }', "twice")
with cupy.cuda.Stream() as stream:
    x, start, end = cupy.ones(32, "f"), cupy.cuda.Event(), cupy.cuda.Event()
    start.record()
    kernel((1,), (32,), (x,))
    end.record()
    stream.synchronize()
assert x.get().tolist() == [2] * 32 and cupy.cuda.get_elapsed_time(start, end) > 0

cupy.random.seed(1)
normal, uniform = cupy.random.randn(10_001).get(), cupy.random.rand(10_001).get()
assert abs(normal.mean()) < 0.05 and abs(normal.std() - 1) < 0.05 and abs(uniform.mean() - 0.5) < 0.02
try:
    cupy.random.default_rng(0).random(3)
except NotImplementedError as error:
    print("PASS" if "default_rng" in str(error) else error)
