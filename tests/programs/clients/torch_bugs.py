"""Bugs that PyTorch's caching allocator hides on a card. Each line that `check` should name has the finding's kind."""

import torch
import triton
import triton.language as tl


@triton.jit
def fill(out, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, 1.0, i < n)  # out-of-bounds


@triton.jit
def take_ticket(counter, out, BLOCK: tl.constexpr):
    # Triton gives the load the line of the store.
    ticket = tl.load(counter)
    tl.store(counter, ticket + 1)  # data-race
    tl.store(out + tl.arange(0, BLOCK), ticket)


# Every thread uses the ticket, and one replaces it.
take_ticket[(1,)](torch.zeros(1, device="cuda"), torch.empty(128, device="cuda"), BLOCK=128)

# The allocator rounds this up to 512 bytes, so a card lets the overrun pass.
fill[(1,)](torch.empty(100, device="cuda"), 101, BLOCK=128)

half_written = torch.empty(64, device="cuda")
half_written[:32] = 1
doubled = half_written * 2  # uninitialized-read
doubled[:32].sum().item()
doubled.sum().item()

shared = torch.ones(64, device="cuda")  # data-race
# Freeing a tensor orders nothing.
torch.empty(1, device="cuda")
with torch.cuda.stream(torch.cuda.Stream()):
    shared.add_(1)  # data-race

# The copy has only been queued.
on_host = torch.ones(64, device="cuda").to("cpu", non_blocking=True)  # data-race
on_host[3].item()  # data-race
