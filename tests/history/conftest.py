from tests.background import live

__all__ = ["live"]
