// What a mail asks for, and who asks. docs/fraud.md explains the facts.
// A request alone convicts nobody. It does so together with the wrong asker.

rule stranger_asks_for_a_payment
{
    meta:
        title = "A stranger asks for a payment or gives new bank details"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566 T1657"
        target = "facts"
        example = "asks Do it.\tkind=payment\tpressing=yes\tasker=stranger"
        near_miss = "asks Do it.\tkind=payment\tpressing=yes\tasker=established"
    strings:
        $asks = /\nasks [^\n]*\tkind=payment\tpressing=yes\tasker=stranger/
    condition:
        any of them
}

rule stranger_asks_for_gift_cards
{
    meta:
        title = "A stranger asks for gift cards"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566 T1657"
        target = "facts"
        example = "asks Do it.\tkind=gift_cards\tpressing=yes\tasker=stranger"
        near_miss = "asks Do it.\tkind=gift_cards\tpressing=yes\tasker=established"
    strings:
        $asks = /\nasks [^\n]*\tkind=gift_cards\tpressing=yes\tasker=stranger/
    condition:
        any of them
}

rule stranger_asks_to_change_payroll
{
    meta:
        title = "A stranger asks to have a salary paid elsewhere"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566 T1657"
        target = "facts"
        example = "asks Do it.\tkind=payroll\tpressing=yes\tasker=stranger"
        near_miss = "asks Do it.\tkind=payroll\tpressing=yes\tasker=established"
    strings:
        $asks = /\nasks [^\n]*\tkind=payroll\tpressing=yes\tasker=stranger/
    condition:
        any of them
}

rule stranger_asks_to_be_called
{
    meta:
        title = "A stranger urges a call to a number, about a charge or a threat"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566.004"
        target = "facts"
        example = "asks Do it.\tkind=call\tpressing=yes\tasker=stranger"
        near_miss = "asks Do it.\tkind=call\tpressing=yes\tasker=established"
    strings:
        $asks = /\nasks [^\n]*\tkind=call\tpressing=yes\tasker=stranger/
    condition:
        any of them
}

rule stranger_asks_for_secrets
{
    meta:
        title = "A stranger asks for a password, a code or personal data"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566"
        target = "facts"
        example = "asks Do it.\tkind=secret\tpressing=yes\tasker=stranger"
        near_miss = "asks Do it.\tkind=secret\tpressing=yes\tasker=established"
    strings:
        $asks = /\nasks [^\n]*\tkind=secret\tpressing=yes\tasker=stranger/
    condition:
        any of them
}

// This holds for any asker, since a mailbox that was taken over sends such mail to all of its contacts.
rule urges_a_sign_in_elsewhere
{
    meta:
        title = "Urges the reader to sign in, and leads to a site that is not known"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566.002"
        target = "facts"
        example = "asks Sign in.\tkind=sign_in\tpressing=yes\tasker=stranger\tleads=unknown"
        near_miss = "asks Sign in.\tkind=sign_in\tpressing=yes\tasker=stranger\tleads=known"
    strings:
        $asks = /\nasks [^\n]*\tkind=sign_in\tpressing=yes\tasker=\w+\tleads=unknown/
    condition:
        any of them
}

rule sender_poses_as_an_executive
{
    meta:
        title = "An outside sender has the name of one of our executives"
        severity = "medium"
        tactic = "stealth"
        attack = "T1684.001"
        target = "facts"
        example = "poses_as Alex Sample\tkind=executive\trole=sender"
        near_miss = "poses_as Microsoft\tkind=brand\trole=sender"
    strings:
        $poses = /\nposes_as [^\n]*\tkind=executive\t/
    condition:
        any of them
}

rule poses_as_a_brand
{
    meta:
        title = "Presents itself as a known brand, and leads elsewhere"
        severity = "medium"
        tactic = "stealth"
        attack = "T1684.001"
        target = "facts"
        example = "poses_as Desk\tkind=brand\trole=sender\tleads=unknown"
        near_miss = "poses_as Desk\tkind=brand\trole=sender\tleads=known"
    strings:
        $poses = /\nposes_as [^\n]*\tkind=brand\t/
        $elsewhere = /\nposes_as [^\n]*\tkind=brand\trole=\w+\tleads=unknown/ private
        $asks = /\nasks [^\n]*\tpressing=yes/ private
    condition:
        $poses and ($elsewhere or $asks)
}

rule poses_as_our_it
{
    meta:
        title = "An outside sender presents itself as our IT, and leads elsewhere"
        severity = "medium"
        tactic = "stealth"
        attack = "T1684.001"
        target = "facts"
        example = "poses_as Desk\tkind=it\trole=sender\tleads=unknown"
        near_miss = "poses_as Desk\tkind=it\trole=sender\tleads=known"
    strings:
        $poses = /\nposes_as [^\n]*\tkind=it\t/
        $elsewhere = /\nposes_as [^\n]*\tkind=it\trole=\w+\tleads=unknown/ private
        $asks = /\nasks [^\n]*\tpressing=yes/ private
    condition:
        $poses and ($elsewhere or $asks)
}

rule known_name_at_a_new_address
{
    meta:
        title = "Has the name of a known correspondent, and comes from another address"
        severity = "low"
        tactic = "stealth"
        attack = "T1684.001"
        target = "facts"
        example = "poses_as kim@supplier.example\tkind=correspondent\trole=sender"
        near_miss = "history established\tearlier=3"
    strings:
        $poses = /\nposes_as [^\n]*\tkind=correspondent\t/
    condition:
        any of them
}

rule known_name_asks_from_a_new_address
{
    meta:
        title = "Asks for money or credentials in the name of a known correspondent, from another address"
        severity = "medium"
        tactic = "stealth"
        attack = "T1684.001"
        target = "facts"
        example = "poses_as kim@supplier.example\tkind=correspondent\trole=sender\nasks Please pay.\tkind=payment\tpressing=no"
        near_miss = "poses_as kim@supplier.example\tkind=correspondent\trole=sender"
    strings:
        $poses = /\nposes_as [^\n]*\tkind=correspondent\t/
        $asks = "\nasks "
    condition:
        all of them
}

rule like_a_mail_that_was_flagged
{
    meta:
        title = "An analyst has flagged an earlier mail of the same sender or campaign"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566"
        target = "facts"
        example = "reviewed campaign\tverdict=malicious\tanalysis=7"
        near_miss = "reviewed sender\tverdict=clean\tanalysis=7"
    strings:
        $reviewed = /\nreviewed [^\n]*\tverdict=(malicious|suspicious)/
    condition:
        any of them
}

rule link_leads_to_a_malicious_page
{
    meta:
        title = "A link was opened, and its page is malicious"
        severity = "critical"
        tactic = "initial-access"
        attack = "T1566.002"
        target = "facts"
        example = "visit https://a.example/\tverdict=malicious\tanalysis=7"
        near_miss = "visit https://a.example/\tverdict=clean\tanalysis=7"
    strings:
        $visit = /\nvisit [^\n]*\tverdict=malicious/
    condition:
        any of them
}

rule link_leads_to_a_suspicious_page
{
    meta:
        title = "A link was opened, and its page is suspicious"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566.002"
        target = "facts"
        example = "visit https://a.example/\tverdict=suspicious\tanalysis=7"
        near_miss = "visit https://a.example/\tverdict=clean\tanalysis=7"
    strings:
        $visit = /\nvisit [^\n]*\tverdict=suspicious/
    condition:
        any of them
}
