"""A Triton backend that launches NVIDIA's kernels on CPU PyTorch tensors."""
