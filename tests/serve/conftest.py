from tests.background import live
from tests.sandbox.conftest import back_end, working_back_end

__all__ = ["back_end", "live", "working_back_end"]
