# A Blastcell bundle.
#   sudo sh BUNDLE              verify it by the pinned key, then install or upgrade
#   sudo sh BUNDLE --unsigned   install it unverified, where no key is pinned
#   sudo sh BUNDLE --key FILE   the same, and from now on take only bundles that this key has signed
#   sudo sh BUNDLE --join FILE  install it as a worker, by an invitation from the main host
#   sh BUNDLE --check           only verify it; --key FILE may be given too
#   sh BUNDLE --components      print its components and their licences, as CycloneDX
set -eu
umask 022
bundle=$(readlink -f "$0")
pinned=@PINNED_KEY@
installed=/opt/blastcell/current
stop() {
  echo "blastcell: $1" >&2
  exit 2
}
signed_part() { head -c -@SIGNATURE_BYTES@ "$bundle"; }
payload() { signed_part | tail -n +"$(($(grep -anm1 '^exit # The archive follows' "$bundle" | cut -d: -f1) + 1))"; }
unpack() {
  [ ! -e "$tree/MANIFEST" ] || return 0
  [ "$(df -Pk /var/tmp | tail -n 1 | tr -s ' ' | cut -d' ' -f4)" -gt @ROOM_KIB@ ] ||
    stop "This needs $((@ROOM_KIB@ / 1024)) MiB free in /var/tmp. Nothing was changed."
  payload | tar -xz --no-same-owner -C "$tree"
}
# The bundle's own openssl is the last resort: it cannot vouch for itself.
choose_openssl() {
  if command -v openssl > /dev/null; then
    openssl=openssl
  elif [ -x "$installed/bin/in-userland" ]; then
    openssl="$installed/bin/in-userland /usr/bin/openssl"
  else
    unpack
    openssl="$tree/release/bin/in-userland /usr/bin/openssl"
    [ -d "$tree/release" ] || stop "Checking the signature needs openssl."
  fi
}

action=install
key=
invitation=
unsigned=
while [ $# -gt 0 ]; do
  case $1 in
    --check | --components) action=${1#--} ;;
    --unsigned) unsigned=yes ;;
    --key) shift && key=${1:-} && [ -f "$key" ] || stop "--key needs the file of a public key." ;;
    --join) shift && [ -f "${1:-}" ] && invitation=$(readlink -f "$1") || stop "--join needs the file of an invitation." ;;
    *) stop "The options are --key FILE, --unsigned, --join FILE, --check and --components." ;;
  esac
  shift
done
[ "$(signed_part | tail -n +3 | sha256sum | cut -c1-64)" = "$whole" ] ||
  stop "This bundle is damaged or incomplete. Nothing was changed. Copy it again."
if [ $action = components ]; then
  payload | tar -xzO ./components.cdx.json
  exit
fi
if [ $action = install ]; then
  [ "$(id -u)" = 0 ] || stop "Installing needs root. Run it with sudo."
  [ "$(uname -sm)" = "Linux x86_64" ] || stop "This bundle is for Linux on x86-64. Nothing was changed."
fi
tree=$(mktemp -d /var/tmp/blastcell-bundle.XXXXXX)
trap 'rm -rf "$tree"' EXIT
trap 'exit 130' INT TERM
chmod 755 "$tree"

echo "Verifying the bundle" >&2
trusted=${key:-$pinned}
if [ -e "$trusted" ]; then
  choose_openssl
  $openssl pkey -pubin -in "$trusted" -noout 2> /dev/null || stop "$trusted is not a public key in PEM form."
  tail -c @SIGNATURE_BYTES@ "$bundle" > "$tree/signature"
  signed_part | $openssl dgst -sha256 -verify "$trusted" -signature "$tree/signature" > /dev/null 2>&1 ||
    stop "This bundle is not signed by the key in $trusted. Nothing was changed."
  echo "It is signed by the key in $trusted." >&2
elif [ $action = install ] && [ -z "$unsigned" ]; then
  stop "No key is pinned, so its signature cannot be checked. Give --key FILE, or --unsigned. Nothing was changed."
else
  echo "No key is pinned, so its signature was not checked. Give --key FILE." >&2
fi
if [ $action = check ]; then
  echo "The bundle is whole."
  exit
fi

unpack
(cd "$tree" && sha256sum --check --quiet --strict MANIFEST >&2) ||
  stop "This bundle does not match its manifest. Nothing was changed."
[ -e "$tree/install.sh" ] || [ -x "$installed/bin/blastcell" ] ||
  stop "This bundle holds only rules. Install a whole one first."
if [ -n "$key" ]; then
  install -D -m 644 "$key" "$pinned.new"
  mv "$pinned.new" "$pinned"
fi
cd "$tree"
if [ -e install.sh ]; then
  flock /opt sh install.sh "$(echo "$whole" | cut -c1-12)" "$invitation"
else
  "$installed/bin/blastcell" install-rules "$tree/rules"
fi
exit # The archive follows.
