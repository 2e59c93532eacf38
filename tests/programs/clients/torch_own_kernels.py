"""PyTorch's own kernels, from their PTX, against its CPU kernels."""

import torch
from torch.nn import functional

OPERATORS = {
    "add": lambda x: x + 2 * x,
    "half": lambda x: (x.half() + x.bfloat16().half()).float(),
    "gelu": functional.gelu,
    "sum": lambda x: x.sum(1),
    "cumsum": lambda x: x.cumsum(1),
    "softmax": lambda x: x.softmax(1),
    "layer_norm": lambda x: functional.layer_norm(x, x.shape[1:]),
    "sort": lambda x: x.sort(1).values,
    "topk": lambda x: x.topk(5).values,
}

# Cards give these for seed 0, and the CPU gives others.
torch.manual_seed(0)
drawn = torch.randn(3, device="cuda").cpu()
torch.testing.assert_close(drawn, torch.tensor([-0.9247, -0.4253, -2.6438]), atol=1e-4, rtol=0)

values = torch.randn(64, 300)
for name, operator in OPERATORS.items():
    torch.testing.assert_close(operator(values.cuda()).cpu(), operator(values), atol=1e-4, rtol=1e-4, msg=name)
print("PASS")
