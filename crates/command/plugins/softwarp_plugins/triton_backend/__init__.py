"""A Triton backend that launches NVIDIA's or AMD's kernels on CPU PyTorch tensors."""
