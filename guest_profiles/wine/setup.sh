# Makes Wine's C: drive now, so that no run waits for it.
set -eu

systemctl enable wine-server.service
runuser -u "$GUEST_USER" -- env -i HOME="/home/$GUEST_USER" PATH=/usr/bin WINEDEBUG=-all \
  WINEDLLOVERRIDES='mscoree,mshtml=' sh -ec '
cd
wineboot --init
wine winecfg -v win10
wine reg add "HKCU\\Software\\Wine\\Drivers" /v Graphics /d null /f
wine reg add "HKCU\\Software\\Wine\\DllOverrides" /v winemenubuilder.exe /d "" /f
wine reg add "HKLM\\Software\\Microsoft\\Windows NT\\CurrentVersion\\AeDebug" /v Debugger /d "" /f
wine reg add "HKLM\\Software\\Wow6432Node\\Microsoft\\Windows NT\\CurrentVersion\\AeDebug" /v Debugger /d "" /f
wineserver --wait
echo disable > .wine/.update-timestamp
'
