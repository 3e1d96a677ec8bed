"""Each observer takes a `Flow` and tells, as JSON, what one part of flowrun offers.

The same function looks at the release, once, and at today's code in every test run. So a change to one
must leave what it said of the earlier releases as it was.
"""

from functools import partial

from tests.released.observers import bundled, commands, javascript, live, outputs, python_api, settings

OBSERVERS = {
    "commands": commands.commands,
    "exit-codes/commands": commands.command_exit_codes,
    "exit-codes/runs": commands.run_exit_codes,
    "exit-codes/signals": commands.signal_exit_codes,
    "settings/config-keys": settings.config_keys,
    "settings/config-tables": settings.config_tables,
    "settings/defaults": settings.defaults,
    "settings/flags": settings.flags,
    "settings/machine-variables": settings.machine_variables,
    "settings/other-keys": settings.other_keys,
    "settings/project-keys": settings.project_keys,
    "settings/python-options": settings.python_options,
    "settings/variables": settings.variables,
    "json/catalog": outputs.catalog_outputs,
    "json/eval": outputs.evaluation_outputs,
    "json/history": outputs.history_outputs,
    "json/run": outputs.run_outputs,
    "live/hook": live.hook,
    "live/mcp": live.mcp_tools,
    "live/steering": live.steering,
    "python/names": python_api.python_names,
    "python/program": python_api.python_program,
    "javascript/globals": javascript.script_globals,
    "javascript/library": javascript.library,
    "javascript/library-keys": javascript.library_keys,
    "javascript/options": javascript.call_options,
    "javascript/trial": javascript.trial,
    "bundled/agent-types": bundled.bundled_agent_types,
    "bundled/args": bundled.bundled_args,
    "bundled/gate": bundled.review_gate,
    **{f"bundled/results/{name}": partial(bundled.bundled_result, name=name) for name in bundled.ARGS},
}
