"""What the fork server imports, so that no worker has to."""

import gc

from graphssl.utils.startup import import_quickly

import_quickly("graphssl.api")
gc.freeze()  # The collector then leaves these objects alone, and the workers go on sharing their memory.
