#!/bin/bash
# Written for Nsight Systems. Each line of output is a name and what the tool gave.
set -euo pipefail
app=$1

nsys profile --trace=cuda,nvtx,osrt --sample=none --stats=true --force-overwrite=true -o run "$app" >stats.txt
echo "tables $(grep -oE '\((nvtx|cuda_gpu)_[a-z_]+\)' stats.txt | xargs)"
echo "launches $(awk '/saxpy/ { print $3 }' stats.txt)"
echo "uploads $(awk '/Host-to-Device/ && $1 == "0.033" { print $2 }' stats.txt)"
echo "range $(awk '/PushPop/ { print $NF }' stats.txt)"

nsys stats --report cuda_gpu_kern_sum --format csv --output . run.nsys-rep
echo "heading $(head -n 1 run_cuda_gpu_kern_sum.csv)"
echo "order $(nsys stats -q -r cuda_gpu_trace -f csv run.nsys-rep | tail -n +2 | cut -d, -f3 | xargs)"

nsys profile -c cudaProfilerApi --capture-range-end=stop "$app" capture >/dev/null
echo "capture $(nsys stats -r cuda_gpu_sum -f tsv report1.nsys-rep | tail -n +2 | cut -f10 | sort | paste -sd'|')"
echo "bare $(nsys profile --stats "$app" | grep -c 'Kernel Summary')"
echo "files $(ls ./*.nsys-rep ./*.pftrace | xargs)"
