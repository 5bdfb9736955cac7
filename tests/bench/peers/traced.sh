#!/usr/bin/env bash
# traced.sh PACKAGE FOLDER COMMAND...
# Runs a command under an LTTng session that records to FOLDER/trace. PACKAGE is where lttng-tools
# was unpacked.
set -euo pipefail

# Whatever it is told, LTTng looks in /run and writes to /dev/shm, and as root it would serve the
# whole machine. So it gets its own of both, and another uid. As the first process of its namespace,
# this script also takes all of LTTng's daemons with it, however it ends.
if (($$ != 1)); then
    exec unshare --map-user=65534 --map-group=65534 --keep-caps --pid --mount-proc --kill-child \
        "$0" "$@"
fi
mount -t tmpfs private /run
mount -t tmpfs private /dev/shm

package=$1
export LTTNG_HOME=$2 LTTNG_UST_REGISTER_TIMEOUT=20000
consumer=("$package"/usr/lib/*/lttng/libexec/lttng-consumerd)

control() {
    "$package/usr/bin/lttng" --no-sessiond "$@" >>"$LTTNG_HOME/control.log"
}

"$package/usr/bin/lttng-sessiond" --background --no-kernel --consumerd64-path "${consumer[0]}"
control create bench --output "$LTTNG_HOME/trace"
control enable-channel --userspace --subbuf-size 4M --num-subbuf 8 pairs
control enable-event --userspace --channel pairs 'bench:*'
control start
"${@:3}"
control stop
control destroy
