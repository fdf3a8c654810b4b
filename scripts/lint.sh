#!/usr/bin/env bash
# The linters that need no build: clang-format, ruff and mypy. With --fix, it mends what they can.
set -uo pipefail
cd "$(dirname "$0")/.."

# The files that match, committed or not, each ended by a NUL.
files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }
native=('*.c' '*.cpp' '*.hpp' '*.h' '*.cu' '*.cuh')

status=0
if [[ ${1-} == --fix ]]; then
  files "${native[@]}" | xargs -0 clang-format-19 -i || status=1
  ruff check --quiet --fix || status=1
  ruff format --quiet || status=1
else
  files "${native[@]}" | xargs -0 clang-format-19 --dry-run --Werror || status=1
  ruff check --quiet || status=1
  ruff format --quiet --diff || status=1
  files '*.py' ':!tests/' | xargs -0 mypy --no-error-summary || status=1
fi
exit $status
