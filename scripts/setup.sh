# Sourced by the other scripts: makes .venv with the pinned packages, and builds the web UI into it.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export DO_NOT_TRACK=1 HF_HUB_DISABLE_TELEMETRY=1 npm_config_update_notifier=false

if ! uv --version >/dev/null 2>&1; then
  [ -x .tools/bin/uv ] || { python3 -m venv .tools && .tools/bin/pip install --quiet --disable-pip-version-check uv; }
  mkdir -p .tools/path && ln -sf ../bin/uv .tools/path/uv
  PATH=$PWD/.tools/path:$PATH
fi
[ -x .venv/bin/python ] || uv venv --quiet --python '>=3.11' .venv

install_greenroom() {
  uv pip install --quiet --python .venv --compile-bytecode --constraints constraints.txt --editable "$@"
  # Where PYTHONDONTWRITEBYTECODE is set, each start would otherwise compile the source again.
  .venv/bin/python -m compileall -q src
}
