# Sourced by the other scripts: makes `.venv` in the checkout and installs what they need.
# It defines $root and $python, and `install TARGET`, where TARGET is "." or ".[extras]".

root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
python="$root/.venv/bin/python"

make_venv() {
    local candidate
    for candidate in ${PYTHON:-python3 python python3.11 python3.12 python3.13 python3.14}; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$candidate" -m venv --clear "$1"
            return
        fi
    done
    echo "error: tabtree needs Python 3.11 or newer. Set PYTHON to its path." >&2
    exit 2
}

install() {
    "$python" -m pip --version >/dev/null 2>&1 || make_venv "$root/.venv"
    # The stamp changes with the requirements and with the checkout's place.
    local stamp
    stamp="$root/.venv/installed-$( (echo "$root $1"; cat "$root"/{pyproject.toml,requirements.lock}) | cksum | cut -d' ' -f1)"
    if [ ! -e "$stamp" ]; then
        echo "Installing into .venv; this takes a few minutes the first time." >&2
        (cd "$root" && "$python" -m pip install --quiet --disable-pip-version-check \
            --constraint requirements.lock --editable "$1") >&2
        touch "$stamp"
    fi
}
