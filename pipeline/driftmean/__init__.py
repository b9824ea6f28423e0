"""Monthly mean ocean temperatures, with error bars, from the casts of drifting floats."""
