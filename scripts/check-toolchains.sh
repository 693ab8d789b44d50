#!/bin/sh
# Says how to get whichever of Python, Rust and a C compiler is missing or too old.
python=${1:-python3}
status=0
missing() {
    printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
    status=1
}

if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    missing "packfed needs Python 3.11 or later, and '$python' is not that" \
        "get it from https://www.python.org/downloads/, or name yours: make PYTHON=python3.12"
elif ! "$python" -c 'import ensurepip' 2>/dev/null; then
    missing "'$python' cannot create virtual environments" \
        "on Debian and Ubuntu: apt install python3-venv"
fi

minor=$(cargo --version 2>/dev/null | cut -d. -f2)
if [ "${minor:-0}" -lt 89 ]; then
    missing "packfed needs Rust 1.89 or later" \
        "install it from https://rustup.rs, or run: rustup update"
fi

if ! cc --version >/dev/null 2>&1; then
    missing "Rust needs a C compiler to link with" \
        "on Debian and Ubuntu: apt install build-essential; on macOS: xcode-select --install"
fi
exit $status
