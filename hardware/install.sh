#!/bin/sh
# Installs those of the named programs that are missing, from the Debian packages of the same names.
set -eu

missing=
for program in "$@"; do
    command -v "$program" >/dev/null || missing="$missing $program"
done
[ -n "$missing" ] || exit 0

refuse() {
    echo "error: the hardware tests need$missing, and $1" >&2
    echo "hint: $2" >&2
    exit 1
}

command -v apt-get >/dev/null ||
    refuse "this system has no apt-get" "install that with its own package manager (Verilator 5.006 and Yosys 0.23 are known to work)"
as_root=
if [ "$(id -u)" -ne 0 ]; then
    # Without a terminal, a request for a password would hang.
    if [ -t 0 ]; then as_root="sudo"; else as_root="sudo -n"; fi
    $as_root true 2>/dev/null ||
        refuse "you are neither root nor able to use sudo" "have an administrator run: apt-get install$missing"
fi

echo "Installing$missing."
# One unreachable source fails the update, though the others may hold all that is needed.
$as_root apt-get update -qq || true
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
    -o DPkg::Lock::Timeout=120 $missing >/dev/null
