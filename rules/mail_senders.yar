// Who a mail says it is from, and what speaks against that. docs/mail.md explains the facts.

// A rule here may be silenced only by what the sender cannot write: the admin's settings, and our servers' checks.

// A discussion list changes what it passes on, which breaks DMARC for honest mail. The admin can trust the list.
rule mail_dmarc_fails
{
    meta:
        title = "Fails DMARC: the sender's domain does not vouch for it"
        severity = "medium"
        tactic = "stealth"
        attack = "T1684.002"
        target = "facts"
        example = "auth dmarc=fail\ttrusted=yes"
        near_miss = "auth dmarc=fail\ttrusted=yes\ntrusted_relay lists.example\tat=header-0-3"
    strings:
        $failed = "\nauth dmarc=fail\t"
        $list = "\ntrusted_relay " private
    condition:
        $failed and not $list
}

rule mail_dmarc_fails_on_a_list
{
    meta:
        title = "Fails DMARC, as mail through a list often does"
        severity = "low"
        tactic = "stealth"
        attack = "T1684.002"
        target = "facts"
        example = "auth dmarc=fail\ttrusted=yes\ntrusted_relay lists.example\tat=header-0-3"
        near_miss = "auth dmarc=pass\ttrusted=yes\ntrusted_relay lists.example\tat=header-0-3"
    strings:
        $failed = "\nauth dmarc=fail\t"
        $list = "\ntrusted_relay " private
    condition:
        all of them
}

rule mail_spf_fails
{
    meta:
        title = "Fails SPF: it came from a server that its domain does not name"
        severity = "low"
        tactic = "stealth"
        attack = "T1684.002"
        target = "facts"
        example = "auth spf=softfail\ttrusted=yes"
        near_miss = "auth spf=fail\ttrusted=yes\nauth dmarc=pass\ttrusted=yes"
    strings:
        $failed = /\nauth spf=(soft)?fail\t/
        $vouched = /\nauth dmarc=pass\t[^\n]*trusted=yes/ private
    condition:
        $failed and not $vouched
}

rule mail_dkim_fails
{
    meta:
        title = "Its DKIM signature does not hold"
        severity = "low"
        tactic = "stealth"
        attack = "T1684.002"
        target = "facts"
        example = "auth dkim=fail\ttrusted=yes"
        near_miss = "auth dkim=none\ttrusted=yes"
    strings:
        $fact = "\nauth dkim=fail\t"
    condition:
        any of them
}

// Some servers write their results at the end of the headers, so only a claim that is contradicted counts.
rule mail_forged_authentication
{
    meta:
        title = "Claims to have passed checks, in the name of the receiving server"
        severity = "medium"
        tactic = "stealth"
        attack = "T1684.002"
        target = "facts"
        example = "foreign_auth dmarc=pass\tours=yes\tby=mx.corp.example\tcontradicted=yes"
        near_miss = "foreign_auth dmarc=pass\tours=yes\tby=mx.corp.example\tcontradicted=no"
    strings:
        $claim = /\nforeign_auth \w+=pass\t[^\n]*ours=yes[^\n]*\tcontradicted=yes/
        $confirmed = /\nfrom [^\n]*\tconfirmed=yes/ private
        $list = "\ntrusted_relay " private
    condition:
        $claim and not $confirmed and not $list
}

rule mail_spoofs_our_domain
{
    meta:
        title = "Comes from outside under one of our own addresses"
        severity = "high"
        tactic = "stealth"
        attack = "T1684.002 T1684.001"
        target = "facts"
        example = "from ceo@corp.example\tours=yes\tfree=no\toutside=yes\tconfirmed=no\nauth spf=fail\ttrusted=yes"
        near_miss = "from ceo@corp.example\tours=yes\tfree=no\toutside=yes\tconfirmed=yes\nauth spf=fail\ttrusted=yes"
    strings:
        $from = /\nfrom [^\n]*\tours=yes\tfree=no\toutside=yes[^\n]*\tconfirmed=no/
        $failed = /\nauth (spf|dmarc)=(soft)?fail\t/
    condition:
        all of them
}

// Calendars and sharing services write for their users, and say so. Such a mail has a gap in place of this finding.
rule mail_name_imitates_an_address
{
    meta:
        title = "The sender's name imitates another address"
        severity = "medium"
        tactic = "stealth"
        attack = "T1684.001"
        target = "facts"
        example = "display_name IT it@corp.example\timitates=address\tours=yes\tservice=no"
        near_miss = "display_name kim@supplier.example (Calendar)\timitates=address\tours=no\tservice=yes"
    strings:
        $ours = /\ndisplay_name [^\n]*\timitates=address\tours=yes/
        $another = /\ndisplay_name [^\n]*\timitates=address[^\n]*\tservice=no/
    condition:
        any of them
}

rule mail_name_imitates_our_domain
{
    meta:
        title = "The sender's name has our domain, and its address does not"
        severity = "medium"
        tactic = "stealth"
        attack = "T1684.001"
        target = "facts"
        example = "display_name corp.example Support\timitates=domain\tours=yes"
        near_miss = "display_name Corp Support\timitates=nothing\tours=no"
    strings:
        $fact = /\ndisplay_name [^\n]*\timitates=domain\tours=yes/
    condition:
        any of them
}

rule mail_name_mixes_alphabets
{
    meta:
        title = "The sender's name mixes alphabets in one word"
        severity = "medium"
        tactic = "stealth"
        attack = "T1684.001"
        target = "facts"
        example = "display_name Supp0rt\timitates=nothing\tours=no\tmixed=yes"
        near_miss = "display_name Support\timitates=nothing\tours=no\tmixed=no"
    strings:
        $fact = /\ndisplay_name [^\n]*\tmixed=yes/
    condition:
        any of them
}

rule mail_has_two_senders
{
    meta:
        title = "Has more than one From header"
        severity = "medium"
        tactic = "stealth"
        attack = "T1684.002"
        target = "facts"
        example = "from a@a.example\tours=no\theaders=2"
        near_miss = "from a@a.example\tours=no\theaders=1"
    strings:
        $fact = /\nfrom [^\n]*\theaders=([2-9]|1\d)/
    condition:
        any of them
}

rule mail_replies_go_elsewhere
{
    meta:
        title = "Replies go to another domain than the sender's"
        severity = "low"
        tactic = "stealth"
        attack = "T1684.001"
        target = "facts"
        example = "reply_to b@b.example\tsame=no\tfree=no"
        near_miss = "reply_to help@a.example\tsame=yes\tfree=no"
    strings:
        $reply = /\nreply_to [^\n]*\tsame=no/
    condition:
        any of them
}

// A contact form does this honestly, and our servers confirm its mail.
rule mail_replies_leave_our_domain
{
    meta:
        title = "It is from our domain, and replies go to a free mailbox"
        severity = "medium"
        tactic = "stealth"
        attack = "T1684.001"
        target = "facts"
        example = "from ceo@corp.example\tours=yes\tfree=no\tconfirmed=no\nreply_to ceo@gmail.example\tsame=no\tfree=yes"
        near_miss = "from ceo@corp.example\tours=yes\tfree=no\tconfirmed=no\nreply_to desk@corp.example\tsame=yes\tfree=no"
    strings:
        $reply = /\nreply_to [^\n]*\tsame=no\tfree=yes/
        $from = /\nfrom [^\n]*\tours=yes[^\n]*\tconfirmed=no/ private
    condition:
        all of them
}

// Most bulk mail does this.
rule mail_bounces_go_elsewhere
{
    meta:
        title = "Its Return-Path is in another domain than its sender"
        severity = "info"
        tactic = "stealth"
        attack = "T1684.002"
        target = "facts"
        example = "return_path b@bulk.example\tsame=no"
        near_miss = "return_path bounce@mail.a.example\tsame=yes"
    strings:
        $fact = /\nreturn_path [^\n]*\tsame=no/
    condition:
        any of them
}

rule sender_looks_like_our_domain
{
    meta:
        title = "The sender's domain looks like ours"
        severity = "high"
        tactic = "stealth"
        attack = "T1684.001 T1036"
        target = "facts"
        example = "lookalike c0rp.example\thow=homoglyph\twhose=ours\trole=sender"
        near_miss = "lookalike corp.test\thow=suffix\twhose=recipient\trole=sender"
    strings:
        $fact = /\nlookalike [^\n]*\thow=(homoglyph\twhose=(ours|recipient|trusted)|(typo|prefix)\twhose=ours)\trole=(sender|reply_to)/
    condition:
        any of them
}

rule sender_resembles_another_domain
{
    meta:
        title = "The sender's domain is easily mistaken for another in the mail"
        severity = "medium"
        tactic = "stealth"
        attack = "T1684.001"
        target = "facts"
        example = "lookalike suplier.example\thow=typo\twhose=other\trole=reply_to"
        near_miss = "lookalike corp-news.example\thow=word\twhose=recipient\trole=sender"
    strings:
        $fact = /\nlookalike [^\n]*\thow=(homoglyph\twhose=other|(typo|prefix)\twhose=(other|recipient|trusted))\trole=(sender|reply_to)/
    condition:
        any of them
}

rule domain_borrows_our_name
{
    meta:
        title = "A domain has our name in it, and is not ours"
        severity = "low"
        tactic = "stealth"
        attack = "T1684.001"
        target = "facts"
        example = "lookalike corp-payroll.example\thow=word\twhose=ours\trole=link"
        near_miss = "lookalike c0rp.example\thow=homoglyph\twhose=ours\trole=link"
    strings:
        $fact = /\nlookalike [^\n]*\thow=(word|suffix)\t/
    condition:
        any of them
}

rule domain_mixes_alphabets
{
    meta:
        title = "A domain is written in letters that pass for Latin ones"
        severity = "medium"
        tactic = "stealth"
        attack = "T1036"
        target = "facts"
        example = "host xn--bnk-6cd.example\twriting=mixed\trole=link"
        near_miss = "host xn--bcher-kva.example\twriting=plain\trole=link"
    strings:
        $fact = /\nhost [^\n]*\twriting=(mixed|imitation)/
    condition:
        any of them
}

rule mail_asks_for_a_payment
{
    meta:
        title = "Asks for money or new bank details, and replies go elsewhere"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566 T1684.001"
        target = "facts"
        example = "words Please use our new bank details.\tat=document-0\nreply_to b@b.example\tsame=no"
        near_miss = "words Please use our new bank details.\tat=document-0\nreply_to a@a.example\tsame=yes"
    strings:
        $asks = /\nwords [^\t]*((buy|purchase|get|need|pick up|send|order)[^\t.!?]{0,60}gift ?cards?|wire transfer|(new|updated?|changed?) (of |our |my )?(bank(ing)? (details|account|information)|direct deposit)|bank(ing)? (details|account) (have|has) changed|neue bankverbindung)/ nocase
        $reply = /\nreply_to [^\n]*\tsame=no/ private
    condition:
        all of them
}

rule mail_speaks_of_a_payment
{
    meta:
        title = "Speaks of gift cards, a transfer or new bank details"
        severity = "low"
        tactic = "initial-access"
        attack = "T1566"
        target = "facts"
        example = "words Buy five gift cards today.\tat=document-0\ndocument e-mail\tmail=yes"
        near_miss = "words The birthday cards are here.\tat=document-0\ndocument e-mail\tmail=yes"
    strings:
        $asks = /\nwords [^\t]*(gift ?cards?|wire transfer|(new|updated?|changed?) (of |our |my )?(bank(ing)? (details|account|information)|direct deposit)|bank(ing)? (details|account) (have|has) changed|neue bankverbindung)/ nocase
        $mail = /\ndocument [^\n]*\tmail=yes/ private
    condition:
        all of them
}

rule mail_extorts
{
    meta:
        title = "Threatens to publish recordings unless it is paid in coins"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566"
        target = "facts"
        example = "words I recorded you through your webcam. Send bitcoin to my wallet.\tat=document-0"
        near_miss = "words The meeting was recorded. Bitcoin was not discussed.\tat=document-0"
    strings:
        $threat = /\nwords [^\t]*(recorded you|video of you|hacked your (device|computer|account|e-?mail)|access to your (devices?|webcam|camera))/ nocase
        $coins = /\nwords [^\t]*(bitcoin|btc|monero|litecoin)[^\t]{0,200}(wallet|address)/ nocase
    condition:
        all of them
}

rule mail_asks_to_be_called
{
    meta:
        title = "Tells of a charge, and gives only a number to call"
        severity = "low"
        tactic = "initial-access"
        attack = "T1566.004"
        target = "facts"
        example = "words Your subscription was renewed and you have been charged. To cancel, call +1 555 0100 123.\tat=document-0"
        near_miss = "words Call me on +1 555 0100 123 about lunch.\tat=document-0"
    strings:
        $charge = /\nwords [^\t]*(been (charged|debited|renewed)|auto-?renew)/ nocase
        $call = /\nwords [^\t]*(cancel|refund|dispute)[^\t]{0,120}\d[\d ().-]{8,16}\d/ nocase
    condition:
        all of them
}
