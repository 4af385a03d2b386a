#!/usr/bin/env bash
# Usage: linkage.sh SHIM HEADER CORE
# Checks what a process takes in by preloading libshunt-nccl.so.
set -euo pipefail
export LC_ALL=C
shim=$1 header=$2 core=$3

status=0
expect_none() {
  [[ -z $2 ]] && return
  printf '%s:\n%s\n' "$1" "$2" >&2
  status=1
}
exports_of() { nm --dynamic --defined-only --format=just-symbols "$1" | sort; }

exports=$(exports_of "$shim")
needed=$(readelf --dynamic "$shim" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p')
declared=$(grep -oP '^\S.* \Knccl\w+(?=\()' "$header" | sort)
grep -q '^libc\.so' <<<"$needed"

expect_none "links more than libc" "$(grep -vE '^(ld-linux|lib(c|dl|pthread|asan|tsan|ubsan)\.so)' <<<"$needed")"
expect_none "exports names that are not NCCL's" "$(grep -vE '^p?nccl' <<<"$exports")"
expect_none "lacks declared functions" "$(comm -13 - <(echo "$declared") <<<"$exports")"
expect_none "has names without a profiling twin" "$(grep -oP '^p?\Knccl.*' <<<"$exports" | sort | uniq --unique)"
expect_none "the core exports names that are not NCCL's" "$(exports_of "$core" | grep -v '^nccl')"
exit "$status"
