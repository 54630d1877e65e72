# A Blastcell bundle.
#   sudo sh BUNDLE              verify it, then install or upgrade
#   sh BUNDLE --check           only verify it
#   sh BUNDLE --components      print its components and their licences, as CycloneDX
set -eu
umask 022
stop() {
  echo "blastcell: $1" >&2
  exit 2
}
[ "$(tail -n +3 "$0" | sha256sum | cut -c1-64)" = "$whole" ] ||
  stop "This bundle is damaged or incomplete. Nothing was changed. Copy it again."
payload() { tail -n +"$(($(grep -anm1 '^exit # The archive follows' "$0" | cut -d: -f1) + 1))" "$0"; }
case "${1:-}" in
  --check) echo "The bundle is whole." && exit ;;
  --components) payload | tar -xzO ./components.cdx.json && exit ;;
  ?*) stop "The options are --check and --components." ;;
esac
[ "$(id -u)" = 0 ] || stop "Installing needs root. Run it with sudo."
[ "$(df -Pk /var/tmp | tail -n 1 | tr -s ' ' | cut -d' ' -f4)" -gt @ROOM_KIB@ ] ||
  stop "Installing needs $((@ROOM_KIB@ / 1024)) MiB free in /var/tmp. Nothing was changed."
tree=$(mktemp -d /var/tmp/blastcell-bundle.XXXXXX)
trap 'rm -rf "$tree"' EXIT
trap 'exit 130' INT TERM
chmod 755 "$tree"
echo "Verifying the bundle" >&2
payload | tar -xz --no-same-owner -C "$tree"
cd "$tree"
sha256sum --check --quiet --strict MANIFEST >&2 || stop "This bundle does not match its manifest. Nothing was changed."
if [ -e install.sh ]; then
  flock /opt sh install.sh "$(echo "$whole" | cut -c1-12)"
else
  [ -x /opt/blastcell/current/bin/blastcell ] || stop "This bundle holds only rules. Install a whole one first."
  /opt/blastcell/current/bin/blastcell install-rules "$tree/rules"
fi
exit # The archive follows.
