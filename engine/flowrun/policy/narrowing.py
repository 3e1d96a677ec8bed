"""What a script and an agent file took away from one call."""

from flowrun.core.data import Data


class Narrowing(Data):
    read_only: bool = False
    grants: list[str] | None = None
    """Only these; None for no limit."""
    tool_lists: list[list[str]] = []
    """Lists of tool names and rules. A use must be allowed by every list."""
    disallowed: list[str] = []
    """Names and rules. They outrank the lists."""
    bash_clamp: list[str] | None = None
    """`Bash(...)` rules that every part of a command must match."""
