"""From files to one table of casts: a reader for each format, and one quality rule behind them all."""

from driftmean.ingest.casts import INSTRUMENTS
from driftmean.ingest.files import find_files
from driftmean.ingest.profiles import open_profiles, read_file
from driftmean.ingest.quality import Reason
from driftmean.ingest.reduced import in_words
from driftmean.ingest.selection import select_casts

__all__ = ["INSTRUMENTS", "Reason", "find_files", "in_words", "open_profiles", "read_file", "select_casts"]
