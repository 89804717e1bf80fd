#!/bin/sh
# The gateway as a client of the conformance suite. It maps the suite's variables to settings, and tasks to outcomes.
#   edsn-simulator conformance -- examples/gateway_client.sh [PATH/TO/edsn-gateway]
set -eu
gateway=$(realpath "$(command -v "${1:-edsn-gateway}")")
cd "$EDSN_STATE_DIR"

retry="{ first = '${EDSN_RETRY_MS}ms', max = '${EDSN_RETRY_MS}ms' }"
cat > gateway.toml <<TOML
lease = "2s"
${EDSN_SCHEMAS:+schemas = '$EDSN_SCHEMAS'}
services.P4.retry = $retry

[party]
id = "$EDSN_SENDER"
role = "$EDSN_ROLE"
${EDSN_PFX:+certificate = '$EDSN_PFX'}
${EDSN_PFX:+password_env = 'EDSN_PFX_PASSWORD'}

[hub]
url = "$EDSN_URL"
${EDSN_CA:+ca = '$EDSN_CA'}
timeout = "${EDSN_TIMEOUT_MS}ms"
retry = $retry
TOML

set -- "$EDSN_REQUESTS"
if [ -n "${EDSN_ATTACHMENTS:-}" ]; then
    for file in "$EDSN_ATTACHMENTS"/*; do set -- "$@" --attach "$file"; done
fi

# The key makes a second run, after a kill, go on with the tasks of the first.
status=0
"$gateway" send "$@" --key conformance --wait 1h --json > tasks.json || status=$?
sed -E -n 's|.*"state":"([a-z]+)".*"source":"([^"]*/)?([^"/]+)".*|\3 \1|p' tasks.json |
    sed 's/ ready$/ accepted/' >> "$EDSN_OUTCOMES"
exit "$status"
