#!/usr/bin/env bash
# Pins pyproject.toml's dependencies, with hashes. Pass --upgrade to move them on.
set -euo pipefail
cd "$(dirname "$0")/.."
uv=$(command -v uv || echo .tools/bin/uv)
flags=(--quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate "$@")
echo uv | "$uv" pip compile "${flags[@]}" - -o packaging/requirements-uv.txt
"$uv" pip compile "${flags[@]}" pyproject.toml -o packaging/requirements.txt
"$uv" pip compile "${flags[@]}" pyproject.toml --group dev -c packaging/requirements.txt \
    -o packaging/requirements-dev.txt
