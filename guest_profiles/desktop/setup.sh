set -eu
unset TMPDIR  # It names a folder of the host.

runuser -u "$GUEST_USER" -- env -i HOME="/home/$GUEST_USER" PATH=/usr/bin sh -ec '
cd
mkdir -p .pki/nssdb
certutil -d sql:.pki/nssdb -N --empty-password
'
python3 -m compileall -q /usr/local/lib/desktop

# The office would start these for itself, which would be taken for the sample's work.
rm -f /usr/bin/gpg /usr/bin/gpgconf /usr/bin/gpgsm
