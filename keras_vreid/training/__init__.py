"""Parts for `model.fit`: datasets, losses and a scoring callback, and the recipes built on them."""

import lazy_loader

# The names are in `__init__.pyi`. Loading them lazily lets the losses register with Keras alone.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
