"""Usage: torch_lines.py eager|graph|compile|reduce-overhead. The test knows the marked lines."""

import sys

import torch

STEPS = 40
WIDTH = 4096


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(WIDTH, WIDTH, bias=False, device="cuda")

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.linear(x)  # line: linear
        return torch.tanh(x).square().mean()  # line: loss


def step() -> None:
    loss = model(inputs)  # line: model
    loss.backward()  # line: backward
    optimizer.step()  # line: optimizer


mode = sys.argv[1]
model = Model()
inputs = torch.randn(WIDTH, WIDTH, device="cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
if mode in ("compile", "reduce-overhead"):
    model = torch.compile(model, mode=None if mode == "compile" else mode)
if mode == "graph":
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.current_stream().wait_stream(torch.cuda.default_stream())
        step()
    torch.cuda.synchronize()
    optimizer.zero_grad()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    for _ in range(STEPS):
        graph.replay()  # line: replay
else:
    for _ in range(STEPS):
        optimizer.zero_grad()
        step()
torch.cuda.synchronize()
