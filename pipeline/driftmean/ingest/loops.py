"""Numba's settings for the loops over levels and characters.

Without its runtime, a function cannot allocate, and no longer counts references to the arrays that it passes on.
That counting would take most of the time.
"""

from driftmean.compiling import compiled

kernel = compiled(_nrt=False)
inlined = compiled(_nrt=False, forceinline=True)
