"""Why a mean is missing, or should be read with care."""

from enum import IntFlag


class Flag(IntFlag):
    """Bits of a mean's status flag. Zero is a sound mean."""

    # The mean is NaN.
    NO_SEA = 1
    NO_CASTS = 2
    TOO_FEW_CASTS = 4
    SINGLE_FLOAT = 8
    DEGENERATE_POSITIONS = 16
    # The mean is given.
    EXTRAPOLATED_IN_MONTH = 32
    EXTRAPOLATED_IN_SEASON = 64
    PARTIAL_MONTH = 128
