"""What agents and flow steps can do: one file per tool."""
