"""How a client begins in each protocol. The simulated internet and the decoder both identify protocols by these."""

import re

SMTP = re.compile(rb"(EHLO|HELO)\b", re.IGNORECASE)
FTP = re.compile(rb"(USER|AUTH|FEAT|SYST|OPTS)\b", re.IGNORECASE)
STRATUM = re.compile(rb'\{[^\n]{0,4096}?"method": ?"(login|mining\.\w+|eth_submitLogin)"')
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
TFTP_REQUEST = re.compile(rb"\0([\1\2])([^\0]+)\0(?i:octet|netascii)\0")

_IRC_REGISTRATION = rb"NICK |USER \S+ \S+ \S+ "
# A server must answer the first line. Only what follows that shows that it really was IRC.
IRC_FIRST_LINE = re.compile(rb"(PASS|CAP) |" + _IRC_REGISTRATION, re.IGNORECASE)
IRC = re.compile(rb"((PASS|CAP) [^\n]*\n)*(" + _IRC_REGISTRATION + rb")", re.IGNORECASE)

_ONE_QUESTION = rb"..[\0\1][\0\x10\x20\x30]\0\x01\0\0"
DNS_QUERY = re.compile(_ONE_QUESTION + rb"\0\0\0[\0\1]", re.DOTALL)
DNS_OVER_TCP = re.compile(rb"[\0-\2]." + _ONE_QUESTION, re.DOTALL)
