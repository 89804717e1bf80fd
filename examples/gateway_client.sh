#!/bin/sh
# The gateway as a client of the conformance suite. It only maps the suite's variables to settings.
#   edsn-simulator conformance -- examples/gateway_client.sh [PATH/TO/edsn-gateway]
set -eu
gateway=$(realpath "$(command -v "${1:-edsn-gateway}")")
cd "$EDSN_STATE_DIR"

retry="{ first = '${EDSN_RETRY_MS}ms', max = '${EDSN_RETRY_MS}ms' }"
cat > gateway.toml <<TOML
lease = "2s"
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

# The key makes a second run, after a kill, go on with the tasks of the first.
exec "$gateway" send "$EDSN_REQUESTS" --key conformance
