"""DeCE (Yang et al., 2024): a bounded loss, so that no token's gradient can dominate.

With smoothed labels y, predictions p and a = 0.99^epoch, counted from 1, a token's loss is -Σ y log(a p + (1 - a) y).
"""

import torch

from gradsift.tuning.regime import Regime

SMOOTHING = 0.05
DECAY = 0.99
FLOOR = 1e-7


class Dece(Regime):
    def token_losses(self, logits: torch.Tensor, labels: torch.Tensor, epoch: int) -> torch.Tensor:
        trust, spread = DECAY ** (epoch + 1), SMOOTHING / logits.shape[1]
        targets = torch.full_like(logits, spread).scatter_(1, labels[:, None], 1 - SMOOTHING + spread)
        return -(targets * (trust * logits.softmax(1).clamp(min=FLOOR) + (1 - trust) * targets).log()).sum(1)
