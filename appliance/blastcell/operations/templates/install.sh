# Runs in a verified, unpacked bundle. It gets Python and Blastcell onto the host, and Blastcell does the rest.
set -eu
export PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8
if ! grep -qx 'VERSION_CODENAME=bookworm' /etc/os-release || [ "$(dpkg --print-architecture)" != amd64 ]; then
  echo "blastcell: This bundle is for Debian 12 on x86-64. Nothing was changed." >&2
  exit 2
fi
quietly() { "$@" > step.log 2>&1 < /dev/null || { tail -n 30 step.log >&2 && exit 3; }; }

echo "Installing the Debian packages" >&2
mkdir -p lists/partial no-sources
echo "deb [trusted=yes] file:$PWD/debs ./" > sources.list
apt="apt-get -y -oDir::Etc::SourceList=$PWD/sources.list -oDir::Etc::SourceParts=$PWD/no-sources -oDir::State::Lists=$PWD/lists"
quietly $apt update
quietly $apt install --no-install-recommends --no-remove $(cat packages)

echo "Installing Blastcell" >&2
release=/opt/blastcell/$1
if [ ! -e "$release/installed-from-bundle" ]; then
  rm -rf "$release"
  quietly python3 -m venv "$release"
  quietly "$release/bin/pip" --isolated install --no-index --no-deps wheels/*.whl
  cp components.cdx.json "$release"
  touch "$release/installed-from-bundle"
fi
"$release/bin/blastcell" install "$PWD"
"$release/bin/blastcell" install-rules "$PWD/rules"
