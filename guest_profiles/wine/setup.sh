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

# Wine links these to the home. As folders of their own, they keep their Windows paths in a report.
drive=/home/$GUEST_USER/.wine/drive_c
for link in $(find "$drive/users" -type l); do
  rm "$link"
  install -d -o 1000 -g 1000 "$link"
done

# Programs that Wine lacks. A stand-in does nothing, but starting it puts the command line in the report.
for folder in system32 syswow64; do
  for name in vssadmin bcdedit wbadmin wevtutil at bitsadmin cipher diskshadow; do
    [ -e "$drive/windows/$folder/$name.exe" ] || cp -p "$drive/windows/$folder/dism.exe" "$drive/windows/$folder/$name.exe"
  done
done
