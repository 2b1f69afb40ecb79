#!/bin/sh
# Logs as the controller does, then waits for a signal.
echo "flags: $*"
echo "environment: ${GIVEN-} ${CARGO_MANIFEST_DIR-clean}"
echo "INFO serving HTTPS address=127.0.0.1:1" >&2
echo "INFO serving HTTP address=127.0.0.1:2" >&2
exec sleep 600
