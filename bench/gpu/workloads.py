"""What the profilers are measured on. Each maker returns a function that does one turn's work."""

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples"))

import torch
import torchvision
from decoding import decode
from plan import WORKLOADS
from train import Trainer

Work = Callable[[int], object]


def gpt2() -> Any:
    import transformers  # slow to import, and not every workload needs it

    return transformers.GPT2LMHeadModel(transformers.GPT2Config()).cuda()


def repeated(step: Callable[[], object]) -> Work:
    def work(count: int) -> None:
        for _ in range(count):
            step()

    return work


def resnet_training() -> Work:
    return repeated(Trainer(256).step)


def gpt2_training() -> Work:
    model = gpt2()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    tokens = torch.randint(model.config.vocab_size, (8, 1024), device="cuda")

    def step() -> None:
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return repeated(step)


def gpt2_decoding(answer_tokens: int) -> Work:
    prompt = torch.randint(1000, (1, 32), device="cuda")
    return repeated(decode(gpt2().eval().to(torch.bfloat16), prompt, answer_tokens).__next__)


def graph_replay() -> Work:
    model = torchvision.models.resnet50().cuda().half().eval().requires_grad_(False)
    images = torch.randn(1, 3, 224, 224, device="cuda").half()
    model(images)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(images)
    graph.inputs = (model, images)  # the graph refers to their memory
    return repeated(graph.replay)


def storm(threads: int) -> Work:
    library = ctypes.CDLL("./libstorm.so")

    def launch(count: int) -> None:
        if library.storm(threads, count // threads) != 0:
            raise RuntimeError("the storm's launches failed")

    return launch


def make(name: str) -> Work:
    makers: dict[str, Callable[[], Work]] = {
        "resnet": resnet_training,
        "gpt2-train": gpt2_training,
        "decode": lambda: gpt2_decoding(WORKLOADS[name].untimed + WORKLOADS[name].timed),
        "storm-1": lambda: storm(1),
        "storm-8": lambda: storm(8),
        "graph": graph_replay,
    }
    return makers[name]()
