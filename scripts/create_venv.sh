#!/usr/bin/env bash
# Create a virtual environment with the Python of .python-version, whatever `python3` is.
#   scripts/create_venv.sh DIRECTORY
# The variable PYTHON names an interpreter to use instead of those on the PATH.
set -euo pipefail
directory=$1
version=$(<"$(dirname "$0")/../.python-version")

# Each candidate is run, because a version manager's shim can exist without its interpreter.
while read -r python; do
    if [[ $("$python" --version 2>/dev/null) == "Python $version."* ]]; then
        exec "$python" -m venv --clear "$directory"
    fi
done < <(type -ap "${PYTHON:-python$version}" "${PYTHON:-python3}")

if [[ -n ${PYTHON:-} ]]; then
    echo "error: PYTHON=$PYTHON is not Python $version; set it to one that is, or unset it" >&2
elif command -v uv >/dev/null; then
    exec uv venv --clear --seed --no-project --python "$version" "$directory"
else
    echo "error: Python $version is not on the PATH; run \`pipx install uv\` (or install uv" \
        "another way) and repeat this command, which then downloads Python $version" >&2
fi
exit 1
