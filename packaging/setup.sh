#!/usr/bin/env bash
# Installs whatever is missing for `setup.sh run`, `check` or `build`; `system` stops before Python.
# Everything goes to standard error: standard output belongs to the command that follows.
set -euo pipefail
cd "$(dirname "$0")/.."
exec >&2
purpose=$1

packages=(
    build-essential ca-certificates python3 python3-venv
    libdbus-1-3 libegl1 libfontconfig1 libgl1 libglib2.0-0 libwayland-cursor0 libwayland-egl1
    libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-render-util0 libxcb-shape0
    libxcb-xkb1 libxkbcommon-x11-0
    libgssapi-krb5-2 libpulse0 libva2 libva-drm2 libva-x11-2 libxrandr2
    libspeechd2 speech-dispatcher speech-dispatcher-espeak-ng
    fonts-inter fonts-dejavu-core fonts-noto-cjk fonts-noto-color-emoji
)
requirements=packaging/requirements.txt
if [[ $purpose == check ]]; then
    packages+=(xvfb xauth pulseaudio pulseaudio-utils ffmpeg strace time)
    requirements=packaging/requirements-dev.txt
fi
[[ $purpose == run || $purpose == check ]] || packages+=(binutils dpkg xz-utils zstd)

fail() {
    echo "$1"
    exit 1
}

install_debian_packages() {
    local package missing=() as_root=()
    for package in "${packages[@]}"; do
        # Newer releases renamed some libraries with a t64 suffix.
        [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$package" "${package}t64" 2>/dev/null) \
            =~ (^|$'\n')installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Parlour needs these system packages: ${missing[*]}"
    if ((EUID != 0)); then
        local remedy="Install them, then try again: sudo apt-get install ${missing[*]}"
        [[ -t 0 ]] || fail "$remedy"
        read -rp "Install them with sudo? [y/N] " answer
        [[ $answer == [yY]* ]] || fail "$remedy"
        as_root=(sudo)
    fi
    ${as_root[@]+"${as_root[@]}"} apt-get update -qq </dev/null
    ${as_root[@]+"${as_root[@]}"} env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" </dev/null >/dev/null
}

name_what_is_missing() {
    local program library missing=() programs=(c++)
    command -v uv >/dev/null || programs+=(python3)
    if [[ $(uname) == Linux ]]; then
        [[ $purpose != check ]] || programs+=(xvfb-run pulseaudio paplay ffmpeg strace)
        for library in libEGL libGL libdbus-1 libfontconfig libxcb-cursor libxcb-icccm \
            libxcb-keysyms libxkbcommon-x11; do
            [[ $(PATH=$PATH:/sbin ldconfig -p) == *"$library.so"* ]] || missing+=("$library")
        done
    fi
    for program in "${programs[@]}"; do
        command -v "$program" >/dev/null || missing+=("$program")
    done
    ((${#missing[@]} == 0)) ||
        fail "Install these with your system's package manager, then try again: ${missing[*]}"
}

if command -v apt-get >/dev/null; then install_debian_packages; else name_what_is_missing; fi
[[ $purpose != system ]] || exit 0

uv=$(command -v uv || echo .tools/bin/uv)
if ! "$uv" --version >/dev/null 2>&1; then
    echo "Installing uv into .tools/"
    python3 -m venv --clear .tools
    .tools/bin/pip install --quiet --require-hashes -r packaging/requirements-uv.txt
fi

.venv/bin/python -c '' 2>/dev/null || "$uv" venv --quiet --clear --python '>=3.11,<3.15' .venv

echo "Installing Parlour's Python packages into .venv/"
echo "The first time, this compiles llama.cpp for your processor, which takes 3 to 15 minutes."
(while sleep 60 >/dev/null 2>&1; do echo "  still compiling ($((SECONDS / 60)) min so far)"; done) &
trap 'kill $! 2>/dev/null' EXIT

# uv's cache does not know CMAKE_ARGS, so a build with them is never taken from it or left in it.
engine=()
[[ -z ${CMAKE_ARGS:-} ]] || engine=(--no-cache --reinstall-package llama-cpp-python)
SKBUILD_CMAKE_DEFINE="CMAKE_PROJECT_llama.cpp_INCLUDE=$PWD/packaging/llama-only.cmake" \
    "$uv" pip install --quiet --python .venv --compile-bytecode --require-hashes \
    -r "$requirements" ${engine[@]+"${engine[@]}"}
"$uv" pip install --quiet --python .venv --no-deps --editable .
.venv/bin/python -m compileall -q app backend ui parlour_launcher.py

# `run` and `check` compare these notes with the present state to skip all of the above.
packaging/fingerprint.sh | tee .venv/ready-to-run ".venv/ready-to-$purpose" >/dev/null
