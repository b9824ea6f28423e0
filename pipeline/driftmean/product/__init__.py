"""The product: monthly means as CF NetCDF, and what can be said from it."""

from driftmean.product.assemble import assemble
from driftmean.product.changes import describe_changes
from driftmean.product.netcdf import NotAProduct, open_product, write_product
from driftmean.product.provenance import Provenance
from driftmean.product.summary import summarise

__all__ = ["NotAProduct", "Provenance", "assemble", "describe_changes", "open_product", "summarise", "write_product"]
