import torch

model = torch.nn.Linear(4, 1, device="cuda")
model(torch.ones(2, 4, device="cuda")).sum().backward()
assert model.bias.grad.item() == 2
