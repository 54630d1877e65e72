# Makes Wine's C: drive now, so that no run waits for it, and adds the programs that Wine lacks.
set -eu
unset TMPDIR  # It names a folder of the host.
home=/home/$GUEST_USER
drive=$home/.wine/drive_c
windows=$drive/windows
stand_ins=/usr/local/lib/windows

# Debian 13 keeps /tmp in memory, where the agent would not see the files that a sample writes.
systemctl mask tmp.mount
systemctl enable wine-server.service
runuser -u "$GUEST_USER" -- env -i HOME="$home" PATH=/usr/bin WINEDEBUG=-all \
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
for link in $(find "$drive/users" -type l); do
  rm "$link"
  install -d -o 1000 -g 1000 "$link"
done

# These stand-ins do nothing, but starting one puts the command line in the report.
for folder in system32 syswow64; do
  for name in vssadmin bcdedit wbadmin wevtutil at cipher diskshadow; do
    [ -e "$windows/$folder/$name.exe" ] || cp -p "$windows/$folder/dism.exe" "$windows/$folder/$name.exe"
  done
done

mkdir -p /opt/powershell /tmp/package
unzip -p /downloads/powershell-*.conda 'pkg-*.tar.zst' | tar --extract --zstd --directory /tmp/package
cp -r "$(dirname "$(find /tmp/package -name pwsh.dll)")/." /opt/powershell
chmod 755 /opt/powershell/pwsh
cp $stand_ins/profile.ps1 $stand_ins/powershell.config.json /opt/powershell
rm -r /tmp/package

# By their own copies of Python and curl, the trace tells our programs from a sample's.
cp -L /usr/bin/python3 /usr/local/lib/desktop/python
cp -L /usr/bin/python3 $stand_ins/python
cp /usr/bin/curl $stand_ins/curl
python3 -m compileall -q /usr/local/lib/desktop $stand_ins

cd $stand_ins
gcc -O2 -shared -fPIC -o as_on_windows.so as_on_windows.c
for target in x86_64:system32 i386:syswow64; do
  machine=${target%:*}
  tools=$(echo "$machine" | sed s/i386/i686/)-w64-mingw32
  compile="$tools-gcc -O2 -s -Wl,--kill-at,--no-insert-timestamp"
  folder=$windows/${target#*:}
  # Wine's own programs, which the stand-ins call. Without its mark, Wine takes each for any other program.
  for name in cscript wscript regsvr32 rundll32; do
    install -D "/usr/lib/$machine-linux-gnu/wine/$machine-windows/$name.exe" "$folder/hosts/$name.exe"
    printf '    ' | dd of="$folder/hosts/$name.exe" bs=1 seek=64 conv=notrunc status=none
  done
  $compile -municode -o "$folder/hosts/open.exe" open.c -lshlwapi
  $compile -shared -DNAME='"dotnet"' -o "$folder/mscoree.dll" hand_over.c
  for name in $(cat programs); do
    sed "s/PROGRAM/$name/" version.rc | "$tools-windres" --output-format=coff --output=version.o
    $compile -DNAME="\"$name\"" -o "$folder/$name.exe" hand_over.c version.o
  done
  cp "$folder/powershell.exe" "$folder/WindowsPowerShell/v1.0/powershell.exe"
done
x86_64-w64-mingw32-gcc -O2 -s -mwindows -Wl,--no-insert-timestamp -o "$windows/system32/hosts/controls.exe" controls.c
rm ./*.c version.*

# So that PowerShell, Mono and macros can start Windows programs by name.
mkdir bin
for program in "$windows"/system32/*.exe; do
  name=$(basename "$program" .exe)
  printf '#!/bin/sh\nexec /usr/lib/wine/wine64 %s "$@"\n' "'C:\\windows\\system32\\$name.exe'" > "bin/$name"
  chmod 755 "bin/$name"
  cp -p "bin/$name" "bin/$name.exe"
done

install -d -o 1000 -g 1000 "$home/Downloads"
chown -R 1000:1000 "$home"
runuser -u "$GUEST_USER" -- env -i HOME="$home" PATH=/usr/bin WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=' sh -ec '
cd
for name in $(cat /usr/local/lib/windows/programs); do
  wine reg add "HKCU\\Software\\Wine\\DllOverrides" /v $name.exe /d native /f
done
wine regedit /usr/local/lib/windows/file_types.reg
wine reg add "HKCU\\Software\\Wine\\Drivers" /v Graphics /d x11 /f
wineserver --wait
'

dpkg-query -W -f '${Package}\n' 'linux-image-*cloud*' | xargs apt-get purge -qq -y --autoremove \
  zstd gcc libc6-dev gcc-mingw-w64-x86-64-win32 gcc-mingw-w64-i686-win32
# Wine would start these for itself, which would be taken for the sample's work.
rm -f /usr/bin/xdg-*
