#!/bin/sh
# Builds the reproducer, runs it alone and under the tool, and prints reported against lost bytes.
# Use a GPU that nothing else is using. TOOL names another build of the tool.
set -eu
cd "$(dirname "$0")"
default_tool={{ (lead.tool or "compute-sanitizer") | quote }}
tool=${TOOL:-$default_tool}
{% set source = subject.source.name %}
{% if source.endswith(".py") %}
set -- python3 {{ ("./" ~ source) | quote }} {{ job.case.arguments | words }}
{% else %}
{% if "nvcc" not in job.compile_command %}
cuda=${CUDA_HOME:-$(dirname "$(dirname "$(command -v nvcc || echo /usr/local/cuda/bin/nvcc)")")}
export CPATH="$cuda/include${CPATH:+:$CPATH}" LIBRARY_PATH="$cuda/lib64/stubs${LIBRARY_PATH:+:$LIBRARY_PATH}"
{% endif %}
{{ job.compile_command | words }} -o reproducer
{% if "plugin" in needs %}
{{ job.compile_command | words }} -DPLUGIN -shared -fPIC -o reproducer.so
{% endif %}
set -- ./reproducer {{ job.case.arguments | words }}
{% endif %}
{% if "openacc" in needs %}
export ACC_DEVICE_TYPE=nvidia
{% endif %}
{% set launcher = "mpirun -n %d " % job.world_size if "mpi" in needs or job.world_size > 1 else "" %}
{% set variant = " --detect-missing-module-unload" if lead.tool_variant else "" %}

{{ launcher }}"$@" >alone.txt 2>&1 || echo "alone, the program ended with status $?"
{{ launcher }}"$tool" --leak-check full{{ variant }}{{ " " ~ (lead.tool_options | words) if lead.tool_options else "" }} "$@" >under-tool.txt 2>&1 || echo "under the tool, it ended with status $?"
cat under-tool.txt

echo
reported=$(sed -n 's/.*LEAK SUMMARY: \([0-9,]*\) bytes.*/\1/p' under-tool.txt | paste -sd ' ' -)
lost=$(sed -n 's/^lost: \(-*[0-9]*\) bytes$/\1/p' alone.txt | paste -sd ' ' -)
echo "reported by the tool: ${reported:-no summary, so unknown} bytes"
echo "lost, by the fall in free device memory: ${lost:-unknown} bytes"
{% if unseen %}
echo "free device memory at the end cannot show another {{ unseen }} bytes; see report.md"
{% endif %}
