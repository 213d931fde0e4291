"""Under torchrun, rank R launches 100 * (R + 1) spin kernels. All ranks share the first GPU."""

import sys

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
total = torch.full((1024,), rank + 1.0, device="cuda")
for _ in range(100 * (rank + 1)):
    torch.cuda._sleep(10_000)
dist.all_reduce(total)
# One write, so that the ranks' lines cannot interleave.
sys.stdout.write(f"rank {rank} sum {total[0].item()}\n")
dist.barrier()
dist.destroy_process_group()
