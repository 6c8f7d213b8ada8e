#!/usr/bin/env bash
# Installs the last commit in new virtual environments, and uses it from outside the checkout.
#
#   tests/installing/check.sh [wheel] [sdist] [git] [lowest]     (default: all four)
#
# `lowest` runs the test suite on the lower bounds of the dependencies. It needs uv; set UV_PYTHON
# to choose the Python. Each install compiles the kernels anew, so pytest does not run this.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone --quiet "$checkout" source
uv build --quiet --out-dir dist source

use() {
    cp -r ../source/samples .
    test -x .venv/bin/fmltool
    fmltool validate samples/*.fml --strict
    fmltool infer samples/tipper.fml food=8 service=3
    fmltool infer samples/tipper.fml samples/tipper.csv -o tips.xlsx
    fmltool convert samples/tipper.fml tipper.fis
    fmltool learn samples/fan.csv --method mbgd-rda -o fan.fml
    package=$(python -c 'import fmltool; print(*fmltool.__path__)')
    diff -r ../source/schemas "$package/schemas"
    diff -r ../source/fmltool/views/explorer/page "$package/views/explorer/page"
}

ways=${*:-wheel sdist git lowest}
for way in $ways; do (
    echo "== $way"
    mkdir "$way" && cd "$way"
    uv venv --quiet
    export UV_PYTHON=$PWD/.venv PATH=$PWD/.venv/bin:$PATH
    case $way in
        wheel) uv pip install --quiet ../dist/*.whl; use ;;
        sdist) uv pip install --quiet ../dist/*.tar.gz; use ;;
        git) uv pip install --quiet "git+file://$scratch/source"; use ;;
        lowest) uv pip install --quiet --resolution lowest-direct -e "../source[test]"; pytest ../source ;;
        *) echo "unknown way to install: $way" >&2; exit 2 ;;
    esac
) done
