"""Lesion, information and topology analysis of evolved neural agents."""

from importlib import import_module
from types import ModuleType

import lazy_loader
import wrapt

__version__ = "0.2.0"

# The public names are listed in __init__.pyi and load on first use, so the command starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _register_accessors(xarray: ModuleType) -> None:
    def lesionlab(data: object) -> object:
        """lesionlab's functions as methods."""
        return import_module("lesionlab.accessors").Accessor(data)

    xarray.register_dataset_accessor("lesionlab")(lesionlab)
    xarray.register_dataarray_accessor("lesionlab")(lesionlab)


wrapt.register_post_import_hook(_register_accessors, "xarray")
