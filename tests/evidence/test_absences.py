import pytest

from tests.doubles.messages_api import tool
from tests.evidence.test_evidence import bash, checks, project

__all__ = ["project"]

TAX = "src/tax.py"


def absent(what, path=None):
    return {"absent": what, **({"path": path} if path else {})}


def searches(flow, cases):
    """Each case is a tool call or None, what it lets the agent cite or not, and which."""
    uses = [bash(use) if isinstance(use, str) else use for use, *_ in cases if use]
    checks(flow, uses, [(citation, counts) for _, citation, counts in cases])


def test_a_search_says_nothing_of_what_it_left_out(project):
    project.write("docs/a.md", "text")
    project.write(".gitignore", "dist/\n")
    project.write("dist/app.js", "API_SECRET=1\n")
    searches(
        project,
        [
            (tool("Grep", pattern="RATE", glob="*.md"), absent("RATE", TAX), False),
            (tool("Grep", pattern="RATE", type="md"), absent("RATE", "src"), False),
            ("grep -rn RATE --include='*.md' .", absent("RATE", "."), False),
            ("cd docs && grep -rn RATE .", absent("RATE", "docs/a.md"), True),
            (None, absent("RATE", "src/other.py"), False),
            (None, {**absent("RATE", TAX), "quote": "def total(items):"}, False),
            (tool("Read", file_path=TAX), absent("RATE", "docs/gone.md"), False),
            (tool("Grep", pattern="API_SECRET"), absent("API_SECRET", "dist/app.js"), False),
            (None, absent("API_SECRET", "dist"), False),
            (tool("Grep", pattern="coupon", type="py"), absent("coupon", TAX), True),
            (tool("Glob", pattern="*.py"), absent("*.py", "src"), False),
            (tool("Glob", pattern="**/*.js"), absent("**/*.js", "dist"), False),
            (None, absent("**/*.js", "src"), True),
            (tool("Glob", pattern=TAX, path="docs"), absent(TAX), False),
            (tool("Read", file_path="tax.py"), absent("tax.py", "src"), False),
            ("cd docs && ls src/other.py", absent("src/other.py"), False),
        ],
    )


def test_what_an_agent_removed_itself_is_not_absent(project):
    searches(
        project,
        [
            (f"sed -i /RATE/d {TAX}; rm src/other.py", absent("RATE", TAX), False),
            (tool("Grep", pattern="RATE"), absent("RATE"), False),
            (tool("Read", file_path="src/other.py"), absent("src/other.py"), False),
            (tool("Glob", pattern="**/o*.py"), absent("**/o*.py"), False),
            (tool("Grep", pattern="coupon"), absent("coupon"), True),
        ],
    )


@pytest.mark.slow
def test_a_shell_search_counts_only_if_its_silence_means_no_match(project):
    searches(
        project,
        [
            ("grep -rn coupon src | head -20", absent("coupon"), True),
            ("grep -rn rebate src || echo 'no matches'", absent("rebate", "src"), True),
            ("grep -rn -A 3 refund src 2>/dev/null | wc -l", absent("refund"), True),
            (r"cd src && grep -n 'levy(\|duty' tax.py", absent(r"levy(\|duty", TAX), True),
            ("grep -e toll -e tithe src/*.py", absent("tithe", TAX), True),
            ("git grep -n excise -- '*.py'", absent("excise", TAX), True),
            ("find . -name '*.toml' -type f", absent("*.toml", "src"), True),
            ("find . -name '*.ini' 2>/dev/null | head", absent("*.ini"), True),
            ('grep -rn "tariff$" src', absent("tariff$", "src"), True),
            ("git ls-files -- '*.pem'", absent("*.pem"), True),
            ("# Is it anywhere?\ngrep -rn surcharge src", absent("surcharge"), True),
            (tool("Glob", pattern="tests/**/*.py"), absent("tests/**/*.py", "tests"), True),
            ("grep -rn RATE src >/dev/null | head", absent("RATE"), False),
            ("grep -rq RATE src || true", absent("RATE"), False),
            ("grep -rn RATE src | head -0", absent("RATE"), False),
            ("grep -rn RATE scr 2>/dev/null || echo none", absent("RATE"), False),
            ("grep -rho SAUCE src || echo SAUCE", absent("SAUCE"), False),
            ("grep RATE", absent("RATE"), False),
            ("grep -rE 'total(' src 2>/dev/null | head", absent("total("), False),
            (f"grep -v '' {TAX}", absent(f"grep -v '' {TAX}"), False),
            ("find . -name '*.py' -type d", absent("*.py"), False),
            ("find . -name '*.py' -exec true ';'", absent("*.py"), False),
        ],
    )
