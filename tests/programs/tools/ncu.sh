#!/bin/bash
# Written for Nsight Compute. Each line of output is a name and what the tool gave.
set -euo pipefail
app=$1
quiet() { "$@" | grep -vE '^(==|started|finished)'; }
# column NAME: its cells, from CSV on standard input.
column() { python3 -c 'import csv, sys; print(*(row[sys.argv[1]] for row in csv.DictReader(sys.stdin)), sep="|")' "$1"; }
grids() { quiet ncu --csv --metrics launch__grid_size "$@" | column "Metric Value"; }
kernels() { quiet ncu --csv --metrics launch__grid_size --print-kernel-base function "$@" | column "Kernel Name"; }

echo "all $(quiet ncu --target-processes all --csv --metrics gpu__time_duration.sum -s 2 "$app" | column "Kernel Name")"
echo "skip $(grids -k saxpy -s 1 -c 1 "$app")"
echo "id $(grids --kernel-id ::regex:sax:'1|3' "$app")"
echo "template $(kernels -k gather "$app") $(kernels --kernel-name-base demangled -k 'regex:gather<8>' "$app")"
echo "capture $(kernels --profile-from-start off "$app" capture) $(kernels -s 3 "$app" capture)"
echo "nvtx $(grids --nvtx --nvtx-include updates/ "$app") $(kernels --nvtx --nvtx-exclude updates/ "$app")"
echo "kill $(ncu -c 1 --kill yes "$app" | grep -cE 'started|finished')"

flops=sm__sass_thread_inst_executed_op_ffma_pred_on.sum
ncu -k saxpy --csv --page raw --metrics $flops --log-file raw.csv "$app" >/dev/null
echo "raw $(grep -v '^==' raw.csv | column $flops)"

global=l1tex__t_requests_pipe_lsu_mem_global_op
echo "atomics $(quiet ncu -k tally --csv --metrics ${global}_atom.sum,${global}_red.sum "$app" | column "Metric Value")"
echo "efficiency $(ncu -k gather --metrics smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.ratio "$app" | awk '/per_sector/ { print $NF }')"
for control in all none; do
  echo "cache-$control $(ncu -k saxpy -s 2 --cache-control $control --metrics dram__bytes_read.sum --print-units base "$app" | awk '/dram__/ { print ($NF >= 32768) }')"
done
echo "serial $(quiet ncu -k saxpy -s 3 --csv --metrics dram__sectors_read.sum "$app" streams | column "Metric Value" | tr '|' '\n' | awk '{ print ($1 >= 512) }' | xargs)"

ncu --set full --import-source yes -f -o report "$app" >/dev/null
echo "sections $(ncu --import report.ncu-rep | grep -c 'Section: Occupancy')"
echo "sms $(ncu -i report.ncu-rep --section LaunchStats | awk '/# SMs/ { print $NF; exit }')"
echo "summary $(ncu -i report.ncu-rep --csv --print-summary per-kernel --metrics launch__block_size | column Average)"
echo "none $(ncu -k absent "$app" | grep WARNING)"
ncu "$app" fail >/dev/null || echo "status $?"
