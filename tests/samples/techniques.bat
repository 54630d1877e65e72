@echo off
rem A harmless simulation: each line does, or only names, one technique. It is run only under Wine, in a guest.
reg add HKCU\Software\Microsoft\Windows\CurrentVersion\Run /v Updater /d notepad.exe /f
echo rem > "%APPDATA%\Microsoft\Windows\Start Menu\Programs\Startup\updater.bat"
schtasks /create /tn Updater /tr "cmd /c exit" /sc onlogon
reg add "HKLM\Software\Microsoft\Windows NT\CurrentVersion\Winlogon" /v Userinit /d notepad.exe /f
sc create Updater binPath= notepad.exe
vssadmin delete shadows /all /quiet
reg add "HKLM\Software\Policies\Microsoft\Windows Defender" /v DisableAntiSpyware /t REG_DWORD /d 1 /f
wevtutil cl Security
powershell -enc ZQBjAGgAbwAgAGgAaQA=
echo a > C:\users\Public\a.txt
ren C:\users\Public\a.txt b.txt
reg add HKCU\Software\Microsoft\SystemCertificates\Root\Certificates\AB12 /v Blob /t REG_BINARY /d 00 /f
