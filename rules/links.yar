// Links in mail and documents: what they show, and where they lead. docs/mail.md explains the facts.

rule link_shows_another_site
{
    meta:
        title = "A link shows one site and leads to another"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566.002"
        target = "facts"
        example = "misleading https://a.example/\ttracking=no\tours=no\tshown=bank.example"
        near_miss = "misleading https://click.a.example/\ttracking=yes\tours=no\tshown=shop.example"
    strings:
        $fact = /\nmisleading [^\n]*\ttracking=no\tours=no/
    condition:
        any of them
}

rule link_shows_our_site
{
    meta:
        title = "A link shows our own site and leads elsewhere"
        severity = "high"
        tactic = "initial-access"
        attack = "T1566.002 T1684.001"
        target = "facts"
        example = "misleading https://a.example/\ttracking=no\tours=yes\tshown=portal.corp.example"
        near_miss = "misleading https://a.example/\ttracking=no\tours=no\tshown=bank.example"
    strings:
        $fact = /\nmisleading [^\n]*\ttracking=no\tours=yes/
    condition:
        any of them
}

rule link_is_tracked
{
    meta:
        title = "A link shows one site and passes through another, as those of newsletters do"
        severity = "low"
        tactic = "initial-access"
        attack = "T1566.002"
        target = "facts"
        example = "misleading https://click.a.example/\ttracking=yes\tours=no"
        near_miss = "misleading https://a.example/\ttracking=no\tours=no"
    strings:
        $fact = /\nmisleading [^\n]*\ttracking=yes/
    condition:
        any of them
}

rule link_looks_like_our_domain
{
    meta:
        title = "A link leads to a domain that looks like ours"
        severity = "high"
        tactic = "initial-access"
        attack = "T1566.002 T1036"
        target = "facts"
        example = "lookalike corp.example.login.test\thow=prefix\twhose=ours\trole=link"
        near_miss = "lookalike corp-news.example\thow=word\twhose=ours\trole=link"
    strings:
        $fact = /\nlookalike [^\n]*\thow=(homoglyph\twhose=(ours|recipient|trusted)|(typo|prefix)\twhose=ours)\trole=link/
    condition:
        any of them
}

// Delivery networks put their customer's name before their own, so that alone is not counted.
rule link_resembles_another_domain
{
    meta:
        title = "A link's domain is easily mistaken for another in the same mail"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566.002 T1036"
        target = "facts"
        example = "lookalike supp1ier.example\thow=homoglyph\twhose=other\trole=link"
        near_miss = "lookalike shop.example.cdn.test\thow=prefix\twhose=other\trole=link"
    strings:
        $fact = /\nlookalike [^\n]*\thow=((homoglyph|typo)\twhose=other|(typo|prefix)\twhose=(recipient|trusted))\trole=link/
    condition:
        any of them
}

rule link_to_a_number
{
    meta:
        title = "A link leads to a bare address"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566.002"
        target = "facts"
        example = "link http://203.0.113.9/a\thow=link\ttrusted=no\tnumber=yes\thost=203.0.113.9\ndocument e-mail\tmail=yes"
        near_miss = "link http://192.168.1.1/\thow=text\ttrusted=no\tnumber=yes\thost=192.168.1.1\ndocument e-mail\tmail=yes"
    strings:
        // Nobody follows a remote picture, so each how counts but that one.
        $link = /\nlink [^\n]*\thow=[^p][^\n]*\tnumber=yes/
        $inside = /\nlink [^\n]*\thow=[^p][^\n]*\tnumber=yes[^\n]*\thost=(10\.|127\.|0\.|192\.168\.|169\.254\.|172\.(1[6-9]|2\d|3[01])\.|::1\n|f[cde])/ private
        $mail = /\ndocument [^\n]*\t(mail|attached)=yes/ private
    condition:
        #link > #inside and $mail
}

rule link_hides_its_host
{
    meta:
        title = "A link puts another site's name before an @, to hide its own"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566.002 T1036"
        target = "facts"
        example = "link https://bank.example@a.example/\thow=link\tuser=yes"
        near_miss = "link ftp://anonymous@a.example/\thow=link\tuser=no"
    strings:
        $fact = /\nlink [^\n]*\tuser=yes/
    condition:
        any of them
}

rule link_in_a_qr_code
{
    meta:
        title = "A QR code leads to a site that is not trusted"
        severity = "low"
        tactic = "initial-access"
        attack = "T1566.002"
        target = "facts"
        example = "link https://a.example/\thow=qr\ttrusted=no"
        near_miss = "link https://corp.example/\thow=qr\ttrusted=yes"
    strings:
        $fact = /\nlink [^\n]*\thow=qr\ttrusted=no/
    condition:
        any of them
}

rule qr_code_asks_to_sign_in
{
    meta:
        title = "A QR code comes with talk of signing in"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566.002"
        target = "facts"
        example = "link https://a.example/\thow=qr\ttrusted=no\nwords Scan to keep your MFA active\tat=document-0"
        near_miss = "link https://a.example/\thow=qr\ttrusted=no\nwords Show this ticket at the gate\tat=document-0"
    strings:
        $code = /\nlink [^\n]*\thow=qr\ttrusted=no/
        $login = /\n(words|link|name|mail_says) [^\t]*(\bmfa\b|\b2fa\b|multi-?factor|two-?factor|authenticat|password|log-?in\b|sign[ -]?in\b|verify your)/ nocase private
    condition:
        all of them
}

rule link_to_a_program
{
    meta:
        title = "A link fetches a program, a script or a disc image"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566.002 T1204.001"
        target = "facts"
        example = "link https://a.example/invoice.hta?x=1\thow=link\ttrusted=no\ndocument e-mail\tmail=yes"
        near_miss = "link https://a.example/invoice.html\thow=link\ttrusted=no\ndocument e-mail\tmail=yes"
    strings:
        $link = /\nlink \w+:\/\/[^\/\t]*\/[^\t?#]*\.(exe|scr|pif|msi|hta|vbs|vbe|jse|wsf|lnk|bat|cmd|ps1|iso|img|vhdx?|xll|cpl|appinstaller)([?#][^\t]*)?\t[^\n]*how=(link|text|qr|refresh)\ttrusted=no/ nocase
        $mail = /\ndocument [^\n]*\t(mail|attached)=yes/ private
    condition:
        all of them
}

rule link_to_a_share
{
    meta:
        title = "Points to a file share elsewhere, which would be sent the user's Windows credentials"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1187"
        target = "facts"
        example = "link file://203.0.113.9/share/a\thow=link\tours=no"
        near_miss = "link file://fileserver/share/a\thow=link\tours=no"
    strings:
        $outside = /\nlink (file|smb):\/\/[\w-]+\.[^\n]*\tours=no/ nocase
        $local = /\nlink (file|smb):\/\/((10|127|192\.168|172\.(1[6-9]|2\d|3[01]))\.|[\w.-]+\.(local|lan|internal|corp)[\/\t])[^\n]*\tours=no/ nocase private
    condition:
        #outside > #local
}

rule link_starts_a_program
{
    meta:
        title = "A link hands its target to a Windows program"
        severity = "high"
        tactic = "execution"
        attack = "T1204.001"
        target = "facts"
        example = "link search-ms:query=a&crumb=location:\\\\a.example\\b\thow=link"
        near_miss = "link msteams://a.example/meeting\thow=link"
    strings:
        $fact = /\nlink (search-ms|search|ms-msdt|ms-appinstaller|ms-officecmd|(ms-its|mk:@MSITStore|mhtml|script)(:mhtml)?:(https?|file)):/ nocase
    condition:
        any of them
}

rule link_is_shortened
{
    meta:
        title = "A link goes through a shortener, which hides its target"
        severity = "low"
        tactic = "initial-access"
        attack = "T1566.002"
        target = "facts"
        example = "link https://bit.ly/a\thow=link\thost=bit.ly"
        near_miss = "link https://habit.example/a\thow=link\thost=habit.example"
    strings:
        $fact = /\nlink [^\n]*\thost=(bit\.ly|t\.ly|tinyurl\.(com|example)|is\.gd|cutt\.ly|rb\.gy|rebrand\.ly|ow\.ly|shorturl\.at|tiny\.cc|s\.id|qrco\.de)\n/
    condition:
        any of them
}

rule link_to_a_throwaway_host
{
    meta:
        title = "A link leads to free hosting or a tunnel, where anyone can put a page"
        severity = "low"
        tactic = "initial-access"
        attack = "T1566.002"
        target = "facts"
        example = "link https://a.pages.dev/\thow=link\ttrusted=no\thost=a.pages.dev"
        near_miss = "link https://pages.example/\thow=link\ttrusted=no\thost=pages.example"
    strings:
        $host = /\nlink [^\n]*\ttrusted=no[^\n]*\thost=([\w.-]+\.)?(pages\.dev|workers\.dev|r2\.dev|trycloudflare\.com|ngrok(-free)?\.(io|app|dev)|web\.app|firebaseapp\.com|glitch\.me|weebly(site)?\.com|duckdns\.org|dweb\.link|ipfs\.io)\n/
        $ipfs = /\nlink [^\t]*\/ipfs\/(Qm|baf)/
    condition:
        any of them
}

rule link_carries_the_recipient
{
    meta:
        title = "A link carries an address in its fragment, to fill in a sign-in page"
        severity = "low"
        tactic = "initial-access"
        attack = "T1566.002"
        target = "facts"
        example = "link https://a.example/#staff@corp.example\thow=link\ttrusted=no"
        near_miss = "link https://a.example/unsubscribe?u=staff@corp.example\thow=link\ttrusted=no"
    strings:
        $fact = /\nlink [^\t#]*#[^\t\/]{0,20}[\w.+-]+(@|%40)[\w-]+\.[^\n]*\ttrusted=no/
    condition:
        any of them
}

rule link_comes_with_a_threat_to_the_account
{
    meta:
        title = "Says that an account or a password is about to be lost, and gives a link"
        severity = "low"
        tactic = "credential-access"
        attack = "T1566.002"
        target = "facts"
        example = "words Your password expires today.\tat=document-0\nlink https://a.example/\thow=link\ttrusted=no"
        near_miss = "words Your password expires today.\tat=document-0\nlink https://corp.example/\thow=link\ttrusted=yes"
    strings:
        $says = /\n(words|header Subject:) [^\t]*((password|passwort|kennwort|mailbox|account|konto) [^\t.]{0,40}(expir|suspend|deactivat|disabled|locked|is full|läuft|gesperrt)|(verify|validate|confirm|re-?activate) your (account|identity|mailbox|password|e-?mail account)|keep (your|my|the|same) (same |current )?password|unusual sign-?in)/ nocase
        $link = /\nlink [^\n]*\thow=(link|text|qr)\ttrusted=no/ private
    condition:
        all of them
}

rule page_asks_for_a_password
{
    meta:
        title = "A form asks for a password"
        severity = "high"
        tactic = "credential-access"
        attack = "T1056.003 T1566.001"
        target = "facts"
        example = "form https://a.example/post\tasks=password\ndocument HTML or XML document\tattached=yes"
        near_miss = "form https://a.example/post\tasks=input\ndocument HTML or XML document\tattached=yes"
    strings:
        $fact = /\nform [^\n]*\tasks=password/
    condition:
        any of them
}

rule page_asks_for_a_card
{
    meta:
        title = "A form asks for a payment card"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1056.003"
        target = "facts"
        example = "form https://a.example/post\tasks=card"
        near_miss = "form https://a.example/post\tasks=input"
    strings:
        $fact = /\nform [^\n]*\tasks=card/
    condition:
        any of them
}

rule page_reports_to_a_chat
{
    meta:
        title = "Sends what it gathers to a chat service's bot"
        severity = "high"
        tactic = "exfiltration"
        attack = "T1567.004"
        target = "facts"
        example = "link https://api.telegram.example/bot1:a/sendMessage\thow=code"
        near_miss = "link https://telegram.example/news\thow=link"
    strings:
        $fact = /\n(link|code) [^\t]*(api\.telegram\.\w+\/bot|discord(app)?\.\w+\/api\/webhooks\/)/ nocase
    condition:
        any of them
}

// Among the features of a new window, location=no and location=yes only hide or show the address bar.
rule page_redirects
{
    meta:
        title = "An attached page sends the browser elsewhere at once"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566.001"
        target = "facts"
        example = "link https://a.example/\thow=refresh\ttrusted=no\ndocument HTML or XML document\tattached=yes"
        near_miss = "link https://a.example/\thow=link\ttrusted=no\ndocument HTML or XML document\tattached=yes"
    strings:
        $refresh = /\nlink [^\n]*\thow=refresh\ttrusted=no/
        $script = /\ncode [^\t]*location(\.href)? ?(= ?([^=ny01]|n[^o]|no\w|y[^e]|ye[^s]|yes\w)|\.(replace|assign) ?\()[^\n]*language=javascript/
        $mail = /\ndocument [^\n]*\t(mail|attached)=yes/ private
    condition:
        ($refresh or $script) and $mail
}

rule page_smuggles_a_file
{
    meta:
        title = "A page carries a file inside itself, to save it past the gateway"
        severity = "high"
        tactic = "stealth"
        attack = "T1027.006"
        target = "facts"
        example = "smuggled invoice.zip\ttype=zip archive\ndocument HTML or XML document\tattached=no"
        near_miss = "smuggled chart.png\ttype=image/png\ndocument HTML or XML document\tattached=no"
    strings:
        $file = /\nsmuggled [^\n]*\ttype=(program|script|[^\t]*(archive|ISO|Office|shortcut|OneNote|installer|cabinet|zip|octet-stream|html|x-ms))/
        $page = /\ndocument (HTML|e-mail|Outlook)/ private
    condition:
        all of them
}

rule page_builds_a_download
{
    meta:
        title = "A script decodes something, and saves it as a file"
        severity = "medium"
        tactic = "stealth"
        attack = "T1027.006"
        target = "facts"
        example = "code a.href=URL.createObjectURL(new Blob([atob(x)]));a.download='a';a.click()\tlanguage=javascript"
        near_miss = "code img.src=URL.createObjectURL(file)\tlanguage=javascript"
    strings:
        $saves = /\ncode [^\t]*(createObjectURL|msSave(OrOpen)?Blob)/
        $decodes = /\ncode [^\t]*(atob ?\(|fromCharCode|charCodeAt)/ private
        $starts = /\ncode [^\t]*(\.click ?\(|msSave|dispatchEvent)/ private
    condition:
        all of them
}

rule page_writes_itself_from_code
{
    meta:
        title = "A script decodes the page or the code that it then runs"
        severity = "medium"
        tactic = "stealth"
        attack = "T1027.013 T1140"
        target = "facts"
        example = "code document.write(atob(x))\tlanguage=javascript"
        near_miss = "code document.write(new Date().getFullYear())\tlanguage=javascript"
    strings:
        $fact = /\ncode [^\t]*(document\.write(ln)?|eval|Function|innerHTML ?=) ?\(? ?(window\.)?(atob|unescape|decodeURIComponent|String\.fromCharCode) ?\(/
    condition:
        any of them
}

rule picture_has_a_script
{
    meta:
        title = "An SVG picture has a script"
        severity = "medium"
        tactic = "execution"
        attack = "T1027.017 T1059.007"
        target = "facts"
        example = "picture SVG\tat=document-0\ncode go()\tlanguage=javascript\ndocument HTML or XML document\tattached=yes"
        near_miss = "picture SVG\tat=document-0\ndocument HTML or XML document\tattached=yes"
    strings:
        $script = "\ncode "
        $picture = "\npicture SVG\t" private
        $attached = /\ndocument [^\n]*\tattached=yes/ private
    condition:
        all of them
}

rule page_tells_to_paste_a_command
{
    meta:
        title = "Tells the reader to paste a command into the Run box"
        severity = "high"
        tactic = "execution"
        attack = "T1204.004"
        target = "facts"
        example = "words Press Win + R, then Ctrl + V and Enter\tat=document-0"
        near_miss = "words Press Win + R and type winver\tat=document-0"
    strings:
        $run = /\nwords [^\t]*(win(dows)?( key| button)?|⊞) ?\+ ?R\b/ nocase
        $paste = /\nwords [^\t]*ctrl ?\+ ?V\b/ nocase
    condition:
        all of them
}
