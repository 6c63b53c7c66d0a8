#!/bin/sh
# Which of a home's Zigbee devices tell that someone is cooking? A wall button gives the labels.
# The home is simulated, on a broker of its own. With a real one, only the edgefs commands are needed.
set -eu
here=$(dirname "$0")

# while_waiting PID LOG: pauses, or stops with the log of a process that has ended.
while_waiting() {
    kill -0 "$1" || { cat "$2" >&2; exit 1; }
    sleep 0.2
}

port=$(python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
export EDGEFS_BROKER="mqtt://127.0.0.1:$port" EDGEFS_MQTT_PROTOCOL=3.1.1 EDGEFS_STATE="state-$$" EDGEFS_CONFIG=/dev/null
python -m edgefs.demo.broker "$port" 2>broker.log &
broker=$!
until python -c "import socket; socket.create_connection(('127.0.0.1', $port))" 2>/dev/null; do
    while_waiting "$broker" broker.log
done

rm -f daemon.log
edgefs daemon --topic 'zigbee2mqtt/#' 2>daemon.log &
daemon=$!
trap 'kill "$daemon" "$broker"; wait' EXIT
trap 'exit 1' INT TERM
until grep -qs Ready daemon.log; do
    while_waiting "$daemon" daemon.log
done

python "$here/simulate.py" "$port"
until edgefs channels | grep -q front_door; do
    while_waiting "$daemon" daemon.log
done

edgefs channels
# '{}/*' makes each device one sensor, since a device is kept or removed as a whole.
edgefs select --window 4d --label button/action --sensor '{}/*' --out model
