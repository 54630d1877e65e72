"""IRC: a welcome, and any channel that is asked for."""

from blastcell.network.internet._peer import Peer

_QUIET_SECONDS = 8
_WELCOME = (b"001 %s :Welcome", b"002 %s :Your host is irc", b"004 %s irc 2.11 iow bo", b"376 %s :End of MOTD")


async def serve_irc(peer: Peer, pending: bytes) -> None:
    nick = b""
    has_user = False
    welcomed = False
    while len(pending) < 1 << 16:
        *lines, pending = pending.split(b"\n")
        for line in lines:
            verb, _, rest = line.strip().partition(b" ")
            argument = rest.lstrip(b":").partition(b" ")[0]
            replies = []
            match verb.upper():
                case b"NICK":
                    nick = argument
                case b"USER":
                    has_user = True
                case b"CAP" if argument == b"LS":
                    replies = [b":irc CAP * LS :"]
                case b"PING":
                    replies = [b":irc PONG irc :" + argument]
                case b"JOIN":
                    replies = [b":%s!u@h JOIN :%s" % (nick, argument), b":irc 366 %s %s :End" % (nick, argument)]
                case b"QUIT":
                    return
            if nick and has_user and not welcomed:
                welcomed = True
                replies = [b":irc " + reply % nick for reply in _WELCOME]
            await peer.write(b"".join(reply + b"\r\n" for reply in replies))
        if not (data := await peer.read(_QUIET_SECONDS)):
            return
        pending += data
