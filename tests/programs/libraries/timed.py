"""For `scripts/bench --libraries`: `sgemm` or `distilgpt2`, on `cpu` or `cuda`. Prints a step's median milliseconds."""

import ctypes
import statistics
import sys
import time

import numpy

name, device = sys.argv[1:]


def timed(step, repeats):
    """The first two steps fill caches and the optimiser's state."""
    times = []
    for _ in range(2 + repeats):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[2:])


def sgemm(n=2048):
    a, b, c = numpy.random.default_rng(0).random((3, n, n), "f")
    if device == "cpu":
        return timed(lambda: numpy.matmul(a, b, out=c), 7)
    cuda, blas = ctypes.CDLL("libcudart.so.13"), ctypes.CDLL("libcublas.so.13")
    handle, there, size = ctypes.c_void_p(), [ctypes.c_void_p() for _ in range(3)], ctypes.c_size_t(a.nbytes)
    assert blas.cublasCreate_v2(ctypes.byref(handle)) == 0
    for pointer, matrix in zip(there, (a, b, c), strict=True):
        assert cuda.cudaMalloc(ctypes.byref(pointer), size) == cuda.cudaMemcpy(pointer, matrix.ctypes, size, 4) == 0
    one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))

    def step():
        assert blas.cublasSgemm_v2(handle, 0, 0, n, n, n, one, there[1], n, there[0], n, zero, there[2], n) == 0
        assert cuda.cudaDeviceSynchronize() == 0

    milliseconds = timed(step, 7)
    assert cuda.cudaMemcpy(c.ctypes, there[2], size, 4) == 0
    numpy.testing.assert_allclose(c, a @ b, 1e-4)
    return milliseconds


def distilgpt2():
    import torch
    from transformers import AutoModelForCausalLM

    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").to(device).train()
    tokens, losses = torch.randint(model.config.vocab_size, (4, 128)).to(device), []
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4)

    def step():
        optimiser.zero_grad()
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimiser.step()
        losses.append(loss.item())

    milliseconds = timed(step, 3)
    assert losses[-1] < losses[0]
    return milliseconds


print({"sgemm": sgemm, "distilgpt2": distilgpt2}[name]())
