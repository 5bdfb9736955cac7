# shellcheck shell=bash

address=${MILLIMON_LISTEN:-127.0.0.1:6455}
scratch=
daemon=
example=

clean_up() {
    local pid
    for pid in $example $daemon; do
        kill "$pid" 2>/dev/null || true
        wait "$pid" 2>/dev/null || true
    done
    rm -rf "$scratch"
}

# Sets $daemon and $url.
start_daemon() {
    local line
    mkfifo "$scratch/ready"
    "$BUILD_ROOT/demo/bin/millimond" --listen "$address" --state-dir "$scratch/state" \
        >"$scratch/ready" &
    daemon=$!
    exec 3<"$scratch/ready"
    read -r -t 30 line <&3 || die "millimond did not start. If another program has $address," \
        "stop it, or pick a free port: MILLIMON_LISTEN=127.0.0.1:0 ./dev demo"
    url=${line#listening on }
}

print_hints() {
    cat <<END

A particle simulation is running. Its dashboard is at $url/
In another terminal, try:

  curl '$url/summary?format=double'    # busy seconds in each millisecond
  curl '$url/summary?format=uchar'     # the same as utilization: 200 is 100%
  curl -N '$url/stream?bin_ms=100'     # live
  curl '$url/regions'                  # where the time goes
  curl '$url/events?limit=3'           # CPU and memory at each event
  curl '$url/report'                   # phases, peaks and leaks

Ctrl-C stops it. './dev demo --help' lists ways to make the simulation misbehave.
'./dev demo leak', 'hang' or 'crash' finds the faulty line of a program that is not instrumented.

END
}

# Finds a fault in a program that knows nothing of Millimon.
diagnose() {
    local bin=$BUILD_ROOT/demo/bin limit=()
    [[ $1 != hang ]] || limit=(timeout --foreground --signal KILL 6)
    heading "millimon run --diagnose --stall 2 -- ${limit[*]} ailing $1"
    "$bin/millimon" run --diagnose --stall 2 --name "$1" -- "${limit[@]}" "$bin/ailing" "$1" || true
    heading "millimon report"
    "$bin/millimon" report --url "$url"
}

main() {
    local status=0
    need_build curl
    build demo millimond particles
    [[ ${1:-} != --help ]] || exec "$BUILD_ROOT/demo/bin/particles" --help

    scratch=$(mktemp -d /tmp/millimon-demo.XXXXXX)
    trap clean_up EXIT
    trap 'exit 130' INT
    trap 'exit 143' TERM HUP
    export MILLIMON_SOCKET=$scratch/millimon.sock
    start_daemon
    if [[ $* =~ ^(leak|hang|crash)$ ]]; then
        build demo millimon_command millimon_diagnose ailing
        diagnose "$1"
        return
    fi
    "$BUILD_ROOT/demo/bin/particles" --seconds 600 "$@" &
    example=$!
    print_hints
    wait "$example" || status=$?
    example=
    # The daemon goes when this script does, so show what it knows of a crash now.
    if ((status > 128)); then
        echo "The simulation died of signal $((status - 128)). $url/report says:"
        sleep 0.5
        curl --silent --noproxy '*' "$url/report"
        echo
    fi
    return $status
}
