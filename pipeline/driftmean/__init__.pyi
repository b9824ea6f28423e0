from .config import Settings as Settings
from .config import load_settings as load_settings
from .describing import info as info
from .errors import InputError as InputError
from .estimate.bandwidth import plugin_bandwidth as plugin_bandwidth
from .estimate.flags import Flag as Flag
from .estimate.integral import integrate as integrate
from .ingest import open_profiles as open_profiles
from .outlook.particles import feynman_kac as feynman_kac
from .product import open_product as open_product
from .product.climate import anomalies as anomalies
from .product.climate import seasonal_cycle as seasonal_cycle
from .product.climate import trends as trends
from .product.page import report as report
from .product.plots import plot_boxes as plot_boxes
from .product.plots import plot_casts as plot_casts
from .product.plots import plot_cycle as plot_cycle
from .product.plots import plot_latitudes as plot_latitudes
from .product.plots import plot_map as plot_map
from .product.plots import plot_series as plot_series
from .product.plots import plot_weights as plot_weights
from .product.tidy import export as export
from .product.tidy import to_table as to_table
from .run import run as run
from .validation import validate as validate
from .weighing import cast_weights as cast_weights

__version__: str
