"""What a stream holds, for the tests of its sample and of its storage."""

import math

from halfspaces._stream import reservoir


def sample_of(model):
    """The rows that it keeps, those that wait to be learnt from included."""
    return reservoir.merge((*model._stream.kept, *model._stream.waiting), math.inf)
