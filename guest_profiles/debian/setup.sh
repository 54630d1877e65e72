# Runs as root inside the new image, after the packages are installed and files/ is copied over it.
set -eu

echo "$GUEST_HOSTNAME" > /etc/hostname
printf '127.0.0.1\tlocalhost\n127.0.1.1\t%s\n::1\tlocalhost ip6-localhost ip6-loopback\n' "$GUEST_HOSTNAME" > /etc/hosts
useradd --create-home --uid 1000 --user-group --shell /bin/bash "$GUEST_USER"

# Images hold no secrets: the host key is made when the guest first boots.
rm -f /etc/ssh/ssh_host_*
systemctl enable ssh-host-key.service

# The clock jumps at every restore. No stock job may wake up then and be taken for the sample's work.
for timer in /lib/systemd/system/*.timer; do systemctl mask "${timer##*/}"; done
systemctl mask e2scrub_reap.service getty@tty1.service getty-static.service serial-getty@ttyS0.service
sed -i '/run-parts/d' /etc/crontab
rm -f /etc/cron.d/e2scrub_all
rm -rf /var/log/journal
