#!/bin/sh
# Harmless work that leaves every kind of evidence: traffic in clear and in TLS, kept files, and a program's memory.
curl -s -o /tmp/page http://status.example/
curl -s -o /dev/null https://status.example/health
echo "checked" > /tmp/status.log
cp /bin/true /tmp/own-copy
/tmp/own-copy
