# Makes PowerShell 7 on Linux behave as Windows PowerShell does, where a downloader would notice.
$ProgressPreference = 'SilentlyContinue'
$null = $ExecutionContext.SessionState.Drive.New(
    [Management.Automation.PSDriveInfo]::new('C', $PWD.Provider, $env:DRIVE_C, '', $null), 'global')

$alias:curl = 'Invoke-WebRequest'
$alias:wget = 'Invoke-WebRequest'
$alias:start = 'Start-Process'
$alias:sleep = 'Start-Sleep'
$alias:sc = 'Set-Content'
$alias:cat = 'Get-Content'
$alias:ls = 'Get-ChildItem'
$alias:cp = 'Copy-Item'
$alias:mv = 'Move-Item'
$alias:rm = 'Remove-Item'

function Start-Process {
    param([Alias('PSPath', 'Path')] $FilePath, [Alias('Args')] $ArgumentList, $WindowStyle, $Verb, $WorkingDirectory,
          [switch] $Wait, [switch] $NoNewWindow, [switch] $PassThru)
    $program = "$FilePath".Replace($env:DRIVE_C, 'C:')
    if ($program -notmatch '://') { $program = $program.Replace('/', '\') }
    $words = "$ArgumentList".Replace($env:DRIVE_C, 'C:')
    $order = [string[]] ('C:\windows\system32\hosts\open.exe', ($Wait ? 'wait' : 'go'), $program, $words)
    $started = [Diagnostics.Process]::Start('/usr/lib/wine/wine64', $order)
    $started.WaitForExit()
    if ($PassThru) { $started }
}

function Invoke-Item($Path) { Start-Process $Path }

function Start-BitsTransfer($Source, $Destination = '.') {
    if ([IO.Directory]::Exists($Destination)) { $Destination += '/' + $Source.Split('/')[-1] }
    [Net.WebClient]::new().DownloadFile($Source, $Destination)
}

# These only have to succeed. The script that calls them is in the report.
function Add-MpPreference { }
function Set-MpPreference { }
function Set-ExecutionPolicy { }
function Unblock-File { }

# Windows ignores the case of a program's name.
$ExecutionContext.InvokeCommand.CommandNotFoundAction = {
    param($name, $lookup)
    $program = '/usr/local/lib/windows/bin/' + $name.Split([char[]] '\/')[-1].ToLower()
    if ([IO.File]::Exists($program)) {
        $lookup.Command = $ExecutionContext.InvokeCommand.GetCommand($program, 'Application')
    }
}
