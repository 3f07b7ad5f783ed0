#!/bin/sh
# Regenerates the PTX of each CUDA file given as an argument, so that the bundled program needs no nvcc.
# The output has the file's clauses, followed by nvcc's code without comments and blank lines.
set -eu
code=$(mktemp)
trap 'rm -f "$code"' EXIT
for source in "$@"; do
  nvcc -ptx -arch="$(sed -n 's|^//@ target ||p' "$source")" "$source" -o "$code"
  {
    echo "// Generated from $(basename "$source"), which describes this kernel, by compile.sh."
    grep '^//@' "$source"
    grep -v -e '^[[:space:]]*//' -e '^[[:space:]]*$' "$code"
  } > "${source%.cu}.ptx"
done
