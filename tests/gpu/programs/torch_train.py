"""Deterministic ResNet-50 training. Usage: torch_train.py STATUS [PROFILE.json]"""

import sys
import time

import torch
import torchvision


def train() -> None:
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = False
    torch.backends.cudnn.deterministic = True
    model = torchvision.models.resnet50().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
    images = torch.randn(16, 3, 224, 224).pin_memory()
    labels = torch.randint(1000, (16,)).cuda()
    for step in range(15):
        with torch.autocast("cuda", dtype=torch.bfloat16):
            logits = model(images.cuda(non_blocking=True))
            loss = torch.nn.functional.cross_entropy(logits, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step} loss {loss.item()!r}", flush=True)
        time.sleep(0.1)
    torch.cuda.synchronize()


if len(sys.argv) > 2:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        train()
    profiler.export_chrome_trace(sys.argv[2])
else:
    train()
sys.exit(int(sys.argv[1]))
