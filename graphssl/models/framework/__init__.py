"""What every model is built on: its base classes, the list of built-in models, and fitting."""
