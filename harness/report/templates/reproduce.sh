#!/bin/sh
{% if subject.tool %}
# Runs a program alone and under the tool, and prints the reported bytes beside the lost ones.
# Use a GPU that nothing else is using. TOOL names another build of the tool, and CUDA_HOME another toolkit.
{% else %}
# Runs a program, and prints the bytes that it loses. Use a GPU that nothing else is using.
# CUDA_HOME names another toolkit.
{% endif %}
set -eu
here=$(cd "$(dirname "$0")" && pwd)
runs=$here/runs
{% if subject.tool %}
default_tool={{ subject.tool.name | quote }}
tool=${TOOL:-$default_tool}
{% endif %}

# One rank's part: sh reproduce.sh --rank alone|tool NAME COMMAND...
if [ "${1:-}" = --rank ]; then
    how=$2 files=$runs/$3.${OMPI_COMM_WORLD_RANK:-${PMIX_RANK:-${PMI_RANK:-${SLURM_PROCID:-0}}}}
    shift 3
    if [ "$how" = alone ]; then
        [ ! -e "$runs/measure.so" ] || export CUDA_INJECTION64_PATH="$runs/measure.so" MEASURE_TO="$files.lost"
{% if subject.tool %}
    else
        set -- "$tool" {{ subject.tool.options | words }} "$@"
{% endif %}
{% if lead.fault.kind == "hang" %}
        set -- timeout -s KILL "${HANG_SECONDS:-30}" "$@"
{% elif lead.fault.kind == "tool-crash" %}
        set -- setsid "$@"
{% endif %}
    fi
{% if lead.fault.kind == "tool-crash" %}
    "$@" >"$files.$how" 2>&1 &
    wait $! || echo $? >"$files.$how.status"
    kill -s KILL -- -$! 2>/dev/null || true  # a program whose tool has crashed would wait for ever
{% elif on_the_heap %}
    "$@" >"$files.$how" 2>&1 &
    while sed -n 's/^RssAnon:[^0-9]*//p' "/proc/$!/status" 2>/dev/null | grep . >>"$files.$how.host"; do sleep 0.02; done
    wait $! || echo $? >"$files.$how.status"
{% else %}
    "$@" >"$files.$how" 2>&1 || echo $? >"$files.$how.status"
{% endif %}
    exit 0
fi

{% if subject.sources %}
cd "$here"
{% else %}
[ $# -gt 0 ] || { echo "The program is not in this bundle. Name it: sh reproduce.sh PROGRAM" >&2; exit 2; }
{% endif %}
# nvcc may be a script outside its toolkit, so it is asked where that is.
of_nvcc=$(nvcc --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^#\$ TOP=//p')
cuda=${CUDA_HOME:-${of_nvcc:-/usr/local/cuda}}
libraries=$cuda/lib64:$cuda/lib:$cuda/extras/CUPTI/lib64
export CPATH="$cuda/include:$cuda/include/nvtx3:$cuda/extras/CUPTI/include${CPATH:+:$CPATH}"
export LIBRARY_PATH="${LIBRARY_PATH:+$LIBRARY_PATH:}$libraries:$cuda/lib64/stubs"
export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$libraries"
{% for folder in library_folders %}
export LD_LIBRARY_PATH="$here"/{{ folder | quote }}":$LD_LIBRARY_PATH"
{% endfor %}
{% for name, value in (job.case.environment if job.case else {}).items() %}
export {{ name }}={{ value | quote }}
{% endfor %}
{% if subject.launcher %}
default_launcher={{ subject.launcher | words | quote }}
launcher=${LAUNCHER:-$default_launcher}
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
{% else %}
launcher=
{% endif %}
{% if job.world_size > 1 %}
export MEASURE_PROCESS=1
{% endif %}

rm -rf "$runs"
mkdir "$runs"
{% for command in subject.build_commands %}
{{ command | words }}
{% endfor %}
cupti=-lcupti
for file in "$cuda"/lib/libcupti.so.[0-9]*; do [ ! -e "$file" ] || cupti=$file; done  # a wheel has no libcupti.so
cc -shared -fPIC -pthread "$here/measure-loss.c" -o "$runs/measure.so" "$cupti" -ldl ||
    echo "measure-loss.c needs the toolkit's CUPTI. Without it, only the program's own figure can be given."

launch() {
    eval "$launcher"' sh "$here/reproduce.sh" --rank "$@"'
}

run() {
    launch alone "$@"
{% if lead.fault.kind in ("crash", "tool-crash") %}
    tries=${TRIES:-10}  # a crash may depend on timing
    for try in $(seq "$tries"); do
        launch tool "$@"
        if ls "$runs/$1".*.tool.status >/dev/null 2>&1; then
            echo "$1: it failed under the tool in try $try of $tries"
            return
        fi
    done
    echo "$1: it did not fail under the tool in $tries tries"
{% elif subject.tool %}
    launch tool "$@"
{% endif %}
}

sum() {
    tr -d , | awk 'NF { total += $1; n++ } END { if (n) printf "%.0f\n", total; else print "unknown" }'
}

{% if subject.tool %}
reported() {
    sed -n 's/.*LEAK SUMMARY: \([0-9,]*\) bytes.*/\1/p' "$runs"/$1.tool | sum
}

{% endif %}
lost() {
    measured=$(cat "$runs"/$1.lost.* 2>/dev/null | sum)
    [ "$measured" != unknown ] && echo "$measured" || sed -n 's/^lost: \(-*[0-9]*\) bytes$/\1/p' "$runs"/$1.alone | sum
}

# The figures of a run that failed prove nothing of a leak, so its row says so.
failures() {
    [ ! -e "$runs/$1.alone.status" ] || printf '   status %s alone' "$(cat "$runs/$1.alone.status")"
    [ ! -e "$runs/$1.tool.status" ] || printf '   status %s under the tool' "$(cat "$runs/$1.tool.status")"
}

{% set columns = "%-22s %18s %18s" if subject.tool else "%-22s %18s" %}
rows() {
    for file in "$runs/$1".*.alone; do
        name=$(basename "$file" .alone)
        label="{{ '$1, rank ${name#*.}' if job.world_size > 1 else '$1' }}"
        printf '{{ columns }}%s\n' "$label" {{ '"$(reported "$name")" ' if subject.tool }}"$(lost "$name")" "$(failures "$name")"
    done
}

{% set program = (subject.program | words) or '"$@"' %}
{% if control %}
run control {{ program }} {{ control.arguments | words }}
{% endif %}
run reproducer {{ program }} {{ (job.case.arguments if job.case else []) | words }}
cat "$runs"/reproducer.*.{{ "tool" if subject.tool else "alone" }}

echo
{% if subject.tool %}
echo "reported by the tool: $(reported 'reproducer.*') bytes"
{% endif %}
echo "lost, by the fall in free device memory: $(lost 'reproducer.*') bytes"
{% if unseen %}
echo "free device memory at the end cannot show another {{ unseen }} bytes; see report.md"
{% endif %}
{% if on_the_heap %}
for file in "$runs"/*.alone.host; do
    printf 'resident host memory of %s, at each tenth of its run:' "$(basename "$file" .alone.host)"
    awk '{ kib[NR] = $1 } END { for (i = 1; i <= 9; i++) printf " %d", kib[int(NR * i / 10) + 1]; print " KiB" }' "$file"
done
{% endif %}
{% if in_pools %}
echo "{{ in_pools }} bytes lie inside a pool, which free device memory shows only as a whole; see report.md"
{% endif %}
echo
printf '{{ columns }}\n' "" {{ '"reported bytes" ' if subject.tool }}"lost bytes"
{% if control %}
rows control
{% endif %}
rows reproducer
