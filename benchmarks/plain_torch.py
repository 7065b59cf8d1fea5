"""The paper's gamma-Bernoulli RBM as one would ordinarily write it in PyTorch: the speed baseline."""

import math

import numpy as np
import torch
from torch.nn.functional import softplus

EPSILON = 1e-3  # keeps the shape and rate of the all-off hidden state positive


class TorchGammaRBM(torch.nn.Module):
    def __init__(self, n_visible: int, n_hidden: int) -> None:
        super().__init__()
        self.raw_w = torch.nn.Parameter(torch.randn(n_visible, n_hidden) * 0.1 - 4)
        self.raw_v = torch.nn.Parameter(torch.randn(n_visible, n_hidden) * 0.1 - 4)
        self.d = torch.nn.Parameter(torch.zeros(n_hidden))
        self.optimiser = torch.optim.Adam(self.parameters(), lr=0.01)

    def epoch(self, data: np.ndarray, batch_size: int) -> float:
        """CD-1 by autograd on the difference of free energies. Returns the last loss."""
        rows = torch.from_numpy(data).to(self.d.device)
        for batch in rows[torch.randperm(len(rows), device=rows.device)].split(batch_size):
            w, v = (math.e - 1) * softplus(self.raw_w), softplus(self.raw_v)
            logits = self.d + batch.log() @ v - batch @ w
            with torch.no_grad():
                h = torch.bernoulli(torch.sigmoid(logits))
                gamma = torch.distributions.Gamma(h @ v.T + EPSILON, h @ w.T + EPSILON, validate_args=False)
                sample = gamma.sample()
            sample_logits = self.d + sample.log() @ v - sample @ w
            loss = (softplus(sample_logits) - softplus(logits)).sum(1).mean()
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
        return loss.item()  # which also waits for a GPU
