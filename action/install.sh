#!/usr/bin/env bash
# Installs this copy of flowrun, and a bubblewrap that has overlays, for the Action's later steps alone.
set -euo pipefail
tools=$RUNNER_TEMP/flowrun-tools
mkdir -p "$tools/bin"
cd "$tools"

/usr/bin/python3 -I -m venv venv
venv/bin/python -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

bubblewrap() {
    if [ -n "${CONDA:-}" ]; then
        # Ubuntu 24.04, whose own package is older than 0.11. Later images have no conda.
        "$CONDA/bin/conda" create --quiet --yes --prefix "$tools/conda" \
            --override-channels --channel conda-forge 'bubblewrap>=0.11' &&
            ln -sf "$tools/conda/bin/bwrap" bin/bwrap
    else
        sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
    fi && sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
}
# A machine of your own is left as it is.
if [ "$RUNNER_ENVIRONMENT" = github-hosted ]; then
    bubblewrap || echo "::warning::bubblewrap could not be set up, so flowrun will try its slower sandbox."
fi

# Here, since doctor reads the settings of the folder that it runs in.
FLOWRUN_HOME=$tools/home PATH=$tools/bin:$PATH venv/bin/python -I -m flowrun doctor
