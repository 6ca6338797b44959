# Sourced by the other scripts: `prepare EXTRAS` installs lesionlab into .venv and puts it on PATH.
# Set PYTHON to choose the interpreter, and LESIONLAB_VENV to choose the folder.

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

prepare() {
    local venv=${LESIONLAB_VENV:-$project/.venv} python=${PYTHON:-python3} extras=${1:-}
    local stamp=$venv/installed-${extras:-core}
    if [ ! -x "$venv/bin/pip" ]; then
        if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
            echo "lesionlab needs Python 3.11 or later. Set PYTHON to one." >&2
            exit 1
        fi
        "$python" -m venv "$venv"
    fi
    if ! cmp -s "$project/pyproject.toml" "$stamp"; then
        echo "Installing lesionlab in $venv" >&2
        "$venv/bin/pip" install --quiet --editable "$project${extras:+[$extras]}"
        cp "$project/pyproject.toml" "$stamp"
    fi
    export PATH=$venv/bin:$PATH
}
