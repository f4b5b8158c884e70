"""How wrong the critics expect to be in each state, so that calm states are not drowned out by wild ones."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from sparring.algorithms.auto.critics import TWINS

_LOSS_WEIGHT = 0.01  # keeps its gradient from using up a `max_grad_norm`
_FLOOR = 0.03  # as a share of the mean variance
_LEAST_LOG_VARIANCE = -18
_MOST_SURPRISE = 30  # a squared error, in variances


class ErrorVariance(nn.Module):
    """Predicts the critics' squared error from their last hidden layer, which it does not train.

    One crash can cost as much as a thousand clumsy steps. Under a plain squared error, the critics would fit
    the crashes and never see the clumsiness. So errors are divided by their variance, as in DSAC-T (Duan et
    al., 2023). A weight does not depend on how its step turned out, so Q-values stay means.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(TWINS, width, 1))
        self.bias = nn.Parameter(torch.zeros(TWINS, 1, 1))

    def forward(self, hidden: Tensor, squared_errors: Tensor) -> tuple[Tensor, Tensor]:
        """Take [twins, B, width] and [twins, B, 1]. Return the variances [B, 1], and its own loss."""
        log_variances = torch.baddbmm(self.bias, hidden.detach(), self.weight)
        variances = log_variances.detach().clamp(_LEAST_LOG_VARIANCE, -_LEAST_LOG_VARIANCE).exp()
        surprises = (squared_errors.detach() + torch.e**_LEAST_LOG_VARIANCE) / variances
        # This has the gradient of a normal distribution's negative log-likelihood, with a cap.
        loss = (log_variances * (1 - surprises.clamp(max=_MOST_SURPRISE))).mean()
        return variances.mean(dim=0) + _FLOOR * variances.mean(), _LOSS_WEIGHT * loss


def inverse_weights(variances: Tensor, power: float) -> Tensor:
    """Return 1 / variance ** power, scaled to a mean of 1."""
    weights = variances**-power
    return weights / weights.mean()
