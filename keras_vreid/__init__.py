"""Find the same vehicle across cameras."""
__version__ = "0.1.0"
