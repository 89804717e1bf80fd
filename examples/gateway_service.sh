#!/bin/sh
# Starts `edsn-gateway serve` in the background, in this folder, and returns once it listens.
# It first kills the one that it started before, so it is also the conformance suite's --restart command.
#   examples/gateway_service.sh [PATH/TO/edsn-gateway]
set -eu

if [ -f gateway.pid ] && old=$(cat gateway.pid) && ps -p "$old" -o args= | grep -q 'edsn-gateway serve'; then
    kill -KILL "$old"
    while sleep 0.1 && ps -p "$old" -o stat= | grep -qv Z; do :; done
fi

: > gateway.out
"${1:-edsn-gateway}" serve > gateway.out 2>> gateway.log &
echo $! > gateway.pid
until grep -q listening gateway.out; do
    kill -0 $! 2> /dev/null || { tail -n 5 gateway.log >&2; exit 1; }
    sleep 0.1
done
