# What test-wine and test-arm share. Each is run with a folder to work in, which later runs reuse.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(realpath -m "${1:?Give a folder to work in, and then any arguments for pytest.}")
shift
host_python=${PYTHON:-$root/.venv/bin/python}
zig=$("$host_python" -c 'import ziglang; print(ziglang.__path__[0])')/zig
version=$(cat "$root/.python-version")
export SYMGEO_CACHE=${SYMGEO_CACHE:-$work/cache}

# Copy the checkout with its times, so that a later run builds only what has changed.
mkdir -p "$work/source"
(cd "$root" && git ls-files -z --cached --others --exclude-standard | tar c --null -T -) |
    tar x -C "$work/source"

# get_python CONDA_PLATFORM SITE_PACKAGES PIP_ARGUMENT...
# Put another platform's Python in $work/python, with symgeo's dependencies and pytest.
get_python() {
    [[ -d $work/python/$2/pytest ]] && return
    CONDA_OVERRIDE_WIN=10 micromamba create -qy --platform "$1" -p "$work/python" -c conda-forge "python=$version"
    "$host_python" - "$root/pyproject.toml" >"$work/requirements.txt" <<'END'
import sys, tomllib
print(*tomllib.load(open(sys.argv[1], "rb"))["project"]["dependencies"], sep="\n")
END
    "$host_python" -m pip install -q --upgrade --no-compile --only-binary :all: --python-version "$version" \
        --target "$work/python/$2" -r "$work/requirements.txt" hypothesis pytest "${@:3}"
}
