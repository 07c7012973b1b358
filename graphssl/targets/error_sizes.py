"""How large a number's error tends to be, given what else is known of the node."""

import numpy as np

TRUST_IN_EVEN_ERRORS = 20.0  # This many imaginary nodes say that no trait matters.
FARTHEST, NEWTON_STEPS = 3.0, 8


def error_sizes(errors: np.ndarray, traits: np.ndarray) -> np.ndarray:
    """Each node's mean absolute error, by a log-linear fit to the errors that are not NaN."""
    is_known = ~np.isnan(errors)
    sizes = abs(errors[is_known])
    if not sizes.any():
        return np.full(len(errors), 0.0 if len(sizes) else np.nan)
    # Clipped, since an exponential would run away where no error was seen.
    standard = ((traits - traits[is_known].mean(0)) / traits[is_known].std(0).clip(min=1e-6)).clip(-FARTHEST, FARTHEST)
    inputs = np.column_stack([np.ones(len(errors)), standard])
    known, weights = inputs[is_known], np.zeros(inputs.shape[1])
    penalty = np.diag([0, *[TRUST_IN_EVEN_ERRORS] * traits.shape[1]])
    for _ in range(NEWTON_STEPS):  # Of Poisson regression, which gets the mean right whatever the errors' law.
        fitted = np.exp(known @ weights)
        gradient = known.T @ (sizes / sizes.mean() - fitted) - penalty @ weights
        step = np.linalg.solve((known.T * fitted) @ known + penalty, gradient)
        weights += step / max(1, abs(known @ step).max())
    return sizes.mean() * np.exp(inputs @ weights)
