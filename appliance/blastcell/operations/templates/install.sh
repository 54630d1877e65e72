# Runs in a verified, unpacked bundle. It puts the release in its place, and Blastcell does the rest.
set -eu
export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C.UTF-8
echo "Installing Blastcell" >&2
release=/opt/blastcell/$1
if [ ! -e "$release/installed-from-bundle" ]; then
  rm -rf "$release"
  mkdir -p /opt/blastcell
  mv release "$release"
  printf 'home = %s\ninclude-system-site-packages = false\n' "$release/userland/usr/bin" > "$release/pyvenv.cfg"
  cp components.cdx.json "$release"
  sync --file-system "$release"
  touch "$release/installed-from-bundle"
fi
[ -z "${2:-}" ] || "$release/bin/blastcell" worker join --no-start "$2"
"$release/bin/blastcell" install "$PWD"
"$release/bin/blastcell" install-rules "$PWD/rules"
