"""The names that Grep's `type` takes: ripgrep's for the common languages."""

from flowrun.core.errors import ToolError

_EXTENSIONS = {
    "c": "c h",
    "clojure": "clj cljc cljs",
    "cpp c++": "cpp cc cxx hpp hh hxx h inl",
    "csharp cs": "cs",
    "css": "css scss",
    "elixir": "ex exs eex heex",
    "erlang": "erl hrl",
    "graphql": "graphql graphqls",
    "haskell": "hs lhs",
    "html": "html htm ejs",
    "java": "java jsp",
    "js javascript": "js jsx mjs cjs vue",
    "julia": "jl",
    "jupyter": "ipynb",
    "kotlin": "kt kts",
    "md markdown": "md markdown mdx",
    "objc": "m h",
    "ocaml": "ml mli",
    "perl": "pl pm t",
    "powershell ps": "ps1 psm1 psd1",
    "protobuf": "proto",
    "py python": "py pyi",
    "r": "R r Rmd",
    "ruby rb": "rb rake gemspec",
    "rust": "rs",
    "scala": "scala sbt",
    "sh bash shell": "sh bash zsh ksh",
    "solidity": "sol",
    "tf terraform": "tf tfvars",
    "ts typescript": "ts tsx mts cts",
    "txt text": "txt",
    "yaml yml": "yaml yml",
}
_NAMES = {
    "cmake": ["CMakeLists.txt", "*.cmake"],
    "docker": ["*Dockerfile*"],
    "make": ["[Mm]akefile", "GNUmakefile", "*.mk"],
}


def patterns_of_type(name: str) -> list[str]:
    """Any other name is an extension, which is right for go, json, php, sql, swift and many more."""
    name = name.lower().lstrip("*.")
    if not name.replace("+", "").isalnum():
        raise ToolError(f'"{name}" is not a file type. Give one such as py, js or rust, or use glob')
    extensions = next((known for names, known in _EXTENSIONS.items() if name in names.split()), name)
    return _NAMES.get(name) or [f"*.{extension}" for extension in extensions.split()]
