#!/bin/sh
# From the checkout: sh deploy/install.sh PREFIX .
# Makes a virtual environment with the pinned requirements. What follows PREFIX goes to pip.
set -eu
prefix=$1
"${PYTHON:-python3}" -m venv "$prefix"
pip="$prefix/bin/pip install -q"

# On Linux, plain torch brings several GB of CUDA. Unless that is wanted, the CPU build is tried first.
if [ -z "${ENDONODE_CUDA:-}" ] && [ ! -e /dev/nvidiactl ]; then
    torch=$(grep '^torch==' deploy/requirements.txt)
    $pip --no-deps "$torch+cpu" 2>/dev/null \
        || $pip --no-deps --retries 1 --index-url https://download.pytorch.org/whl/cpu "$torch" \
        || true
fi
shift
$pip -r deploy/requirements.txt "$@"
