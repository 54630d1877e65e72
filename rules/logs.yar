// Rules for events that only a log has. docs/logs.md lists them.

rule account_created_in_a_log
{
    meta:
        title = "An account was created, or made an administrator"
        severity = "low"
        tactic = "persistence"
        attack = "T1136.001"
        target = "behaviour"
        example = "account helper\tresult=ok\trole=other\tchange=created\tby=?"
        near_miss = "account helper\tresult=ok\trole=other\tchange=disabled\tby=?"
    strings:
        $new = /\naccount [^\n]*\tchange=created\t/
        $promoted = /\naccount [^\n]*\tgroup=S-1-5-(32-544|21-[0-9-]{1,40}-512)\t/
    condition:
        any of them
}
