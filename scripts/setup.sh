# shellcheck shell=bash
# Sourced by the other scripts. `set_up run|test|bench` installs whatever that job lacks: system
# packages, and pakfs with its dependencies in .venv. It prints only to stderr, and only when it acts.

ROOT=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd -P)
VENV=$ROOT/.venv
LOCK=$ROOT/requirements-dev.txt

say() { printf '%s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null; }
have_library() { [[ $(PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null) == *"$1"* ]]; }

# Prints the first Python that is new enough and can make a virtual environment.
find_python() {
    local python
    for python in ${PYTHON:-} python3 python3.{15,14,13,12,11}; do
        if "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    return 1
}

venv_works() { [[ -x $VENV/bin/pip && $(cat "$VENV/.root" 2>/dev/null) == "$ROOT" && -x $VENV/bin/python ]]; }

missing_packages() {
    local job=$1
    venv_works || find_python >/dev/null || echo python3-venv
    { have fusermount3 && have_library libfuse3.so; } || echo fuse3
    if ! have_library libfuse.so.2; then
        if apt-cache show libfuse2t64 >/dev/null 2>&1; then echo libfuse2t64; else echo libfuse2; fi
    fi
    have file || echo file
    [[ $job == run ]] || have rg || echo ripgrep
    if [[ $job == test ]]; then
        have git || echo git
        have jq || echo jq
        have msgfmt || echo gettext
        have oggdec || echo vorbis-tools
        have opusdec || echo opus-tools
        have rsync || echo rsync
        have vim.tiny || echo vim-tiny
        have gio || echo libglib2.0-bin
        have update-mime-database || echo shared-mime-info
        have update-desktop-database || echo desktop-file-utils
    elif [[ $job == bench ]]; then
        have squashfuse_ll || echo squashfuse
        have mksquashfs || echo squashfs-tools
        have fuse-overlayfs || echo fuse-overlayfs
        [[ -x /usr/bin/time ]] || echo time
    fi
}

# Goes on after a failure: much works without FUSE, and what does not says so itself.
install_system_packages() {
    local job=$1 packages as_root=()
    mapfile -t packages < <(missing_packages "$job")
    ((${#packages[@]})) || return 0
    if ! have apt-get; then
        say "Missing, by their Debian names: ${packages[*]}. Install them with your package manager."
        return
    fi
    if ((EUID != 0)); then
        as_root=(sudo)
        [[ -t 2 ]] || as_root+=(--non-interactive)
    fi
    if ((EUID == 0)) || have sudo; then
        say "Installing system packages: ${packages[*]}"
        # One dead repository fails the update but seldom the install.
        "${as_root[@]}" apt-get update -qq </dev/null >&2 || true
        # Fresh package lists may know libfuse 2 by its other name.
        mapfile -t packages < <(missing_packages "$job")
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq --no-install-recommends "${packages[@]}" </dev/null >&2 && return
    fi
    say "Some system packages are missing. Install them with:"
    say "    sudo apt-get update && sudo apt-get install ${packages[*]}"
}

install_python_packages() {
    local kind=$1 python wanted
    if ! venv_works; then
        python=$(find_python) || {
            say "pakfs needs Python 3.11 or newer with its venv module. Install one, or name it in PYTHON."
            exit 1
        }
        say "Creating $VENV"
        "$python" -m venv --clear "$VENV" >&2
        echo "$ROOT" >"$VENV/.root"
    fi
    wanted=$(cat "$ROOT/pyproject.toml" "$LOCK" | cksum)
    [[ $(cat "$VENV/.installed-$kind" 2>/dev/null) != "$wanted" ]] || return 0
    say "Installing pakfs and its $kind dependencies"
    local pins=--constraint
    [[ $kind == run-time ]] || pins=--requirement
    "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check \
        "$pins" "$LOCK" --editable "${ROOT}[oodle,bink,fsspec,mobile]" </dev/null >&2
    "$VENV/bin/python" -m compileall -q "$ROOT/pakfs" >&2
    echo "$wanted" | tee "$VENV/.installed-run-time" >"$VENV/.installed-$kind"
}

set_up() {
    install_system_packages "$1"
    if [[ $1 == run ]]; then install_python_packages run-time; else install_python_packages development; fi
    export PATH=$VENV/bin:$PATH
}
