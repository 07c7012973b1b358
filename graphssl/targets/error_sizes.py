"""How large a number's error tends to be, given what else is known of the node."""

import numpy as np

TRUST_IN_EVEN_ERRORS = 20.0  # This many imaginary nodes say that no trait matters.
FARTHEST = 3.0


def error_sizes(errors: np.ndarray, traits: np.ndarray) -> np.ndarray:
    """Each node's mean absolute error, by a log-linear fit to the errors that are not NaN."""
    from sklearn.linear_model import PoissonRegressor  # Slow to import, and reading a run does not need it.

    is_known = ~np.isnan(errors)
    sizes = abs(errors[is_known])
    if not sizes.any():
        return np.full(len(errors), 0.0 if len(sizes) else np.nan)
    # Clipped, since an exponential would run away where no error was seen.
    standard = ((traits - traits[is_known].mean(0)) / traits[is_known].std(0).clip(min=1e-6)).clip(-FARTHEST, FARTHEST)
    # Poisson regression gets the mean right whatever the errors' law.
    model = PoissonRegressor(alpha=TRUST_IN_EVEN_ERRORS / len(sizes), solver="newton-cholesky", tol=1e-10)
    return sizes.mean() * model.fit(standard[is_known], sizes / sizes.mean()).predict(standard)
