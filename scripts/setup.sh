# Sourced by the other scripts. Installs what is missing, and talks only on stderr.
set -euo pipefail
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$checkout/.venv
export PATH=$PATH:/usr/sbin:/sbin

stop() {
  echo "blastcell: $1" >&2
  exit 3
}

# Prints those of the packages in these lists that are neither installed nor provided by one that is.
missing_packages() {
  comm -23 <(grep -hv '^#' "$@" | sort -u) <(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' |
    sed -n 's/^installed //p' | sed 's/([^)]*)//g' | tr -s ', ' '\n' | sort -u)
}

install_packages() {
  local missing
  missing=$(missing_packages "$@")
  [ -n "$missing" ] || return 0
  echo "Installing Debian packages:" $missing
  dpkg --configure --pending > /dev/null || true  # An earlier try may have been cut off.
  apt-get update -qq || true  # One unreachable source need not matter. If it does, the next line says so.
  # shellcheck disable=SC2086
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends --fix-broken \
    -o DPkg::Lock::Timeout=600 $missing > /dev/null ||
    stop "Could not install the Debian packages."
  # Debian starts a server as it installs it, and Blastcell and its tests run their own.
  for server in $(grep -xE 'clamav-daemon|dovecot-imapd|slapd|redis-server' <<< "$missing"); do
    systemctl disable --now "${server%-imapd}" > /dev/null 2>&1 || true
    [ "$server" != clamav-daemon ] || systemctl disable --now clamav-freshclam > /dev/null 2>&1 || true
  done
}

install_environment() {
  local extra=$1 stamp
  stamp=$(cat "$checkout"/{setup.cfg,constraints.txt} <(echo "$checkout") | sha256sum)
  [ -e "$venv/unfinished" ] || [ "$(cat "$venv/installed$extra" 2>/dev/null)" != "$stamp" ] || return 0
  echo "Installing Blastcell's Python environment in $venv"
  # pip takes a package that it was cut off in for a whole one, so such an environment is made again.
  [ ! -e "$venv/unfinished" ] || rm -rf "$venv"
  { mkdir -p "$venv" && touch "$venv/unfinished" && /usr/bin/python3 -m venv "$venv" &&
    "$venv/bin/python" -m pip install --quiet --use-pep517 --constraint "$checkout/constraints.txt" \
      --editable "$checkout[model${extra:+,test}]"; } ||
    stop "Could not install the Python environment."
  # Binary Refinery brings hundreds of commands, which would hide the system's zstd and others.
  find "$venv/bin" -type f -exec grep -qE '^from refinery\.' {} ';' -delete
  echo "$stamp" | tee "$venv/installed" > "$venv/installed$extra"
  rm "$venv/unfinished"
}

# Without the model the appliance still runs, and calls no outside mail clean. The tests need it.
install_model() {
  local stamp
  stamp=$(cat "$checkout"/appliance/blastcell/intent/examples/*.toml | sha256sum | cut -d' ' -f1)
  [ "$(cat "$venv/share/blastcell/model/built-from" 2>/dev/null)" != "$stamp" ] || return 0
  if [ -n "${1:-}" ]; then
    BLASTCELL_HOME=$venv "$venv/bin/blastcell" model build || stop "Could not set up the language model."
  else
    "$venv/bin/blastcell" model build || echo "Going on without the language model: no outside mail will be clean."
  fi
}

# set_up [test]
set_up() {
  [ "$(id -u)" = 0 ] || { echo "blastcell: This needs root. Run it with sudo." >&2; exit 2; }
  command -v dpkg-query > /dev/null || stop "This script needs Debian 12 or 13. See docs/install.md for other ways."
  (
    umask 022  # Unprivileged children import from the environment.
    flock 9
    install_packages "$checkout"/scripts/{packages,build-packages} ${1:+"$checkout/scripts/test-packages"}
    install_environment "${1:+[test]}"
    install_model "${1:-}"
  ) 9< "$checkout/scripts" < /dev/null >&2
}

# As `set_up test`, but anyone may run it. Without root it can only name the Debian packages that are missing.
set_up_quick() {
  [ "$(id -u)" != 0 ] || { set_up test; return; }
  local missing
  missing=$(missing_packages "$checkout"/scripts/{packages,build-packages,test-packages})
  [ -z "$missing" ] || stop "Install these first: sudo apt-get install --no-install-recommends ${missing//$'\n'/ }"
  (
    umask 022
    flock 9
    install_environment "[test]"
    install_model test
  ) 9< "$checkout/scripts" < /dev/null >&2
}
