"""For `check --first-nan`. A mask's infinities are meant, and a row that is wholly masked is the bug."""

import torch

scores = torch.randn(4, 4, device="cuda")
causal = torch.ones(4, 4, device="cuda", dtype=torch.bool).triu(1)
scores.masked_fill(causal, -torch.inf).softmax(1)
torch.where(causal, -torch.inf, scores).half().exp()
torch.full((4, 4), -torch.inf, device="cuda").triu(1)
weights = scores.masked_fill(causal | causal.T | (scores == scores), -torch.inf).softmax(1)  # not-finite
(weights @ scores).log().sum().item()
