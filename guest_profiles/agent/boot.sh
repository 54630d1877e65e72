# Sourced by the initramfs. It starts the agent from memory, so that the image holds no trace of it.
if [ -d /run/initramfs ] && [ ! -e /run/initramfs/helper ]; then
	cp /agent /run/initramfs/helper
	units=/run/systemd/system
	mkdir -p $units/multi-user.target.wants

	cat > $units/host-setup.service <<-UNIT
		[Unit]
		After=multi-user.target
		DefaultDependencies=no
		[Service]
		Type=oneshot
		KillMode=none
		IgnoreSIGPIPE=no
		StandardOutput=file:/dev/console
		ExecStart=/bin/sh -c 'mv /run/initramfs/helper /dev/shm/helper; setsid -f /dev/shm/helper'
	UNIT
	ln -s ../host-setup.service $units/multi-user.target.wants/

	# Straight to reboot(2), which ends the run, instead of a slow, noisy shutdown.
	for action in reboot poweroff halt; do
		[ $action = reboot ] && how=reboot || how=poweroff
		printf '[Unit]\nDefaultDependencies=no\nAllowIsolate=yes\nRequires=systemd-%s.service\n' $action > $units/$action.target
		printf '[Unit]\nDefaultDependencies=no\nSuccessAction=%s-immediate\n' $how > $units/systemd-$action.service
	done
fi
