from .config import Settings as Settings
from .config import load_settings as load_settings
from .errors import InputError as InputError
from .estimate.bandwidth import plugin_bandwidth as plugin_bandwidth
from .estimate.flags import Flag as Flag
from .estimate.integral import integrate as integrate
from .ingest import open_profiles as open_profiles
from .outlook.particles import feynman_kac as feynman_kac
from .product import open_product as open_product
from .run import run as run
from .validation import validate as validate
from .weighing import cast_weights as cast_weights

__version__: str
