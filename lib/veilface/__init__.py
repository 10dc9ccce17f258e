"""What Veilface's services share, its Python client and its command line."""

from importlib.metadata import version

__version__ = version("veilface")
