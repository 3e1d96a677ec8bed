#!/bin/sh
# Looks for a change under which the test, which is the first argument, flips. Lines of `try` are added below.
# It prints the number of the first such change, and ends as the test does on the code as it is.
test=$1
false=42

# shellcheck disable=SC3045  # dash and bash both have it.
run() (ulimit -t 10; exec sh -c "$test" </dev/null >/dev/null)

run
as_is=$?
trap 'exit $as_is' EXIT
case $as_is in 0) flipped=$false ;; "$false") flipped=0 ;; *) exit ;; esac

# try NUMBER FILE LINE TEXT
try() {
  cp "$2" flowrun_draft_kept || return
  { awk "NR < $3" flowrun_draft_kept; printf '%s\n' "$4"; awk "NR > $3" flowrun_draft_kept; } >"$2"
  run 2>/dev/null
  if [ $? = "$flipped" ]; then echo "$1"; exit; fi
  cat flowrun_draft_kept >"$2"
}
