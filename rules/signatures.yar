// Rules for Authenticode signatures. docs/windows.md lists the facts.

rule signature_broken
{
    meta:
        title = "Its signature is broken"
        severity = "medium"
        tactic = "defense-impairment"
        attack = "T1553.002"
        target = "facts"
        example = "authenticode broken\trevoked=no"
        near_miss = "authenticode untrusted\trevoked=no"
    strings:
        $seen = "\nauthenticode broken\t"
    condition:
        $seen
}

rule signature_revoked
{
    meta:
        title = "Was signed with a certificate that has been revoked"
        severity = "high"
        tactic = "defense-impairment"
        attack = "T1553.002"
        target = "facts"
        example = "authenticode untrusted\trevoked=yes"
        near_miss = "authenticode untrusted\trevoked=no"
    strings:
        $seen = /\nauthenticode [^\n]*\trevoked=yes/
    condition:
        $seen
}

rule signature_carries_a_payload
{
    meta:
        title = "Smuggles a program, or much data, inside its signature"
        severity = "medium"
        tactic = "stealth"
        attack = "T1027.009"
        target = "facts"
        example = "in_signature 900 bytes\tlarge=no\tprogram=yes"
        near_miss = "in_signature 900 bytes\tlarge=no\tprogram=no"
    strings:
        $seen = /\nin_signature [^\n]*\t(large|program)=yes/
    condition:
        $seen
}

rule signature_carries_data
{
    meta:
        title = "Smuggles a little data inside its signature, as some honest downloads do too"
        severity = "low"
        tactic = "stealth"
        attack = "T1027.009"
        target = "facts"
        example = "in_signature 900 bytes\tlarge=no\tprogram=no"
        near_miss = "authenticode valid\trevoked=no"
    strings:
        $seen = /\nin_signature [^\n]*\tlarge=no\tprogram=no/
    condition:
        $seen
}
