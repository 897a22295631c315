"""Data-parallel training whose ranks tune into one database, which later jobs only read.

CLIFFLESS_FIND=measure torchrun --standalone --nproc-per-node=2 examples/torch_ddp.py
"""

import cliffless
import torch
import torch.distributed as dist
from torch import nn

cliffless.enable()
net = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 3, 3, padding=1))
# Made before the process group: PyTorch's first optimiser imports modules that would keep it.
optimiser = torch.optim.Adam(net.parameters(), lr=0.01)

dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
model = nn.parallel.DistributedDataParallel(net)
for _ in range(20):
    clean = torch.rand(4, 3, 32, 32)
    loss = nn.functional.mse_loss(model(clean + 0.1 * torch.randn_like(clean)), clean)
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    optimiser.step()

own = nn.utils.parameters_to_vector(net.parameters()).detach()
first = own.clone()
dist.broadcast(first, src=0)
assert torch.equal(own, first)
if dist.get_rank() == 0:
    print(f"the ranks agree; loss {loss.item():.4f}; {cliffless.stats()['routed']} calls routed")

# Gloo's threads end with the group's last holder. One that outlives Python aborts the process.
del model
dist.destroy_process_group()
