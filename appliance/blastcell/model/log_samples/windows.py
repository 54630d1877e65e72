"""The log sources by which Sigma rules name the records of Windows' event logs."""

SYSMON = "Microsoft-Windows-Sysmon"
SECURITY = "Microsoft-Windows-Security-Auditing"
_OF_SYSMON = {
    1: "process_creation",
    2: "file_change",
    3: "network_connection",
    4: "sysmon_status",
    5: "process_termination",
    6: "driver_load",
    7: "image_load",
    8: "create_remote_thread",
    9: "raw_access_thread",
    10: "process_access",
    11: "file_event",
    12: "registry_event",
    13: "registry_event",
    14: "registry_event",
    15: "create_stream_hash",
    16: "sysmon_status",
    17: "pipe_created",
    18: "pipe_created",
    19: "wmi_event",
    20: "wmi_event",
    21: "wmi_event",
    22: "dns_query",
    23: "file_delete",
    25: "process_tampering",
    26: "file_delete",
    29: "file_executable_detected",
    255: "sysmon_error",
}
_CATEGORIES = {
    **{(SYSMON, number): category for number, category in _OF_SYSMON.items()},
    (SECURITY, 4688): "process_creation",
    ("Microsoft-Windows-PowerShell", 4103): "ps_module",
    ("Microsoft-Windows-PowerShell", 4104): "ps_script",
    ("PowerShell", 400): "ps_classic_start",
    ("PowerShell", 600): "ps_classic_provider_start",
}
_BY_REGISTRY_CHANGE = {
    "CreateKey": "registry_add",
    "SetValue": "registry_set",
    "DeleteKey": "registry_delete",
    "DeleteValue": "registry_delete",
    "RenameKey": "registry_rename",
}
_SERVICES = {
    "Application": "application",
    "Security": "security",
    "System": "system",
    "Windows PowerShell": "powershell-classic",
    "Microsoft-Windows-Bits-Client/Operational": "bits-client",
    "Microsoft-Windows-CodeIntegrity/Operational": "codeintegrity-operational",
    "Microsoft-Windows-PowerShell/Operational": "powershell",
    "Microsoft-Windows-Sysmon/Operational": "sysmon",
    "Microsoft-Windows-TaskScheduler/Operational": "taskscheduler",
    "Microsoft-Windows-Windows Defender/Operational": "windefend",
    "Microsoft-Windows-Windows Firewall With Advanced Security/Firewall": "firewall-as",
    "Microsoft-Windows-WMI-Activity/Operational": "wmi",
}
SIGMA_SOURCES = frozenset(
    f"windows/{name}" for table in (_CATEGORIES, _BY_REGISTRY_CHANGE, _SERVICES) for name in table.values()
)


def sigma_sources(provider: str, channel: str, number: int, fields: dict[str, str]) -> list[str]:
    """List the log sources that a record belongs to."""
    category = _CATEGORIES.get((provider, number))
    change = _BY_REGISTRY_CHANGE.get(fields.get("EventType", "")) if category == "registry_event" else None
    return [f"windows/{name}" for name in (category, change, _SERVICES.get(channel)) if name]
