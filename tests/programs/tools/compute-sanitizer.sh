#!/bin/bash
# Written for Compute Sanitizer. Each line of output is a name, the status, and the tool's summaries.
app=$1
try() {
  local name=$1
  shift
  compute-sanitizer "$@" >out.txt
  echo "$name $? $(sed -n 's/^========= \(.* SUMMARY\)/\1/p' out.txt | paste -sd'|')"
}

for tool in memcheck racecheck initcheck synccheck; do
  try "clean-$tool" --tool $tool --error-exitcode 9 "$app"
done
try overrun --error-exitcode=9 "$app" overrun
try overrun-default "$app" overrun
try excluded --error-exitcode 9 --kernel-name-exclude kns=5saxpy "$app" overrun
try race --tool racecheck --error-exitcode 9 "$app" race
try race-in-memcheck --error-exitcode 9 "$app" race
try unwritten --tool initcheck --error-exitcode 9 "$app" unwritten
try mask --tool synccheck --error-exitcode 9 "$app" mask
try leak --leak-check full --error-exitcode 9 "$app" leak
try leak-default --error-exitcode 9 "$app" leak
try call --error-exitcode 9 "$app" call
try call-ignored --report-api-errors no --error-exitcode 9 "$app" call
try fail --error-exitcode 9 "$app" fail
TAG=x compute-sanitizer --log-file 'log.%q{TAG}' "$app" >out.txt
echo "log $(grep -c 'ERROR SUMMARY: 0 errors' log.x out.txt | xargs)"
