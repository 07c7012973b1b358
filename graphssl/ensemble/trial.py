"""Whether a member that is still training has earned more time."""

from dataclasses import dataclass

import numpy as np

from graphssl.ensemble.mixing import Outputs, calibrate, calibrated, calibrated_loss, choose_mixture, mean_of
from graphssl.targets import Target

TRIED_WEIGHT, LEAST_GAIN = 0.15, 0.002
WITHIN_REACH = 1.05


@dataclass(frozen=True)
class Rivals:
    """The members that have finished, on the held-out labels.

    Attributes:
        agreement: That of their mixture's estimates with the labels.
        best_loss: That of the best of them alone.
    """

    target: Target
    labels: np.ndarray
    agreement: np.ndarray
    best_loss: float

    @classmethod
    def of(cls, target: Target, logits: Outputs, labels: np.ndarray) -> "Rivals":
        estimates = calibrated(logits, calibrate(target, logits, labels, is_few=False))
        mixed = mean_of(choose_mixture(target, estimates, labels), estimates)
        best_loss = min(calibrated_loss(target, each, labels) for each in logits.values())
        return cls(target, labels, target.agreement(mixed, labels).ravel(), best_loss)

    def may_gain_from(self, logits: np.ndarray, progress: float) -> bool:
        """Whether a member improves their mixture already, or would catch up with them at its pace.

        Args:
            progress: Its loss, as a share of what that was when it had trained half as long.
        """
        target, labels = self.target, self.labels
        calibration = target.calibration(logits, labels, with_bias=True)
        if target.loss(calibration, logits, labels) * progress**2 <= WITHIN_REACH * self.best_loss:
            return True
        own = target.agreement(calibration.estimates(logits), labels).ravel()
        without, with_it = target.log_likelihoods(
            np.stack([self.agreement, self.agreement + TRIED_WEIGHT * (own - self.agreement)])
        )
        return bool(with_it - without > LEAST_GAIN * abs(without))
