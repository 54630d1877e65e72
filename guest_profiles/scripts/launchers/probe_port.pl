# Speaks to a port that the run listens on: tcp or udp, and its number. It exits with 0 if an answer came.
use Socket qw(:DEFAULT AF_INET6 pack_sockaddr_in6);

my ($protocol, $port) = @ARGV;
my $request = "GET / HTTP/1.1\r\nHost: localhost:$port\r\nConnection: close\r\n\r\n";
$SIG{PIPE} = 'IGNORE';

sub answer_within {
    my ($socket, $seconds) = @_;
    vec(my $wanted = '', fileno $socket, 1) = 1;
    select($wanted, undef, undef, $seconds) > 0 and sysread $socket, my $answer, 65536;
}

# The kernel lists an address as 32-bit words in its own order. Zero stands for all, and leads to the loopback.
sub addresses {
    my ($table) = @_;
    open my $sockets, '<', "/proc/net/$table" or return;
    my $listening = sprintf '%04X', $port;
    map { /^\s*\d+: (\w+):$listening 0+:0000 / ? pack 'V*', map hex, $1 =~ /.{8}/g : () } <$sockets>;
}

my ($address) = (addresses($protocol), addresses("${protocol}6")) or exit 1;
my $is_v6 = length $address == 16;
socket my $socket, $is_v6 ? AF_INET6 : AF_INET, $protocol eq 'tcp' ? SOCK_STREAM : SOCK_DGRAM, 0 or exit 1;
connect $socket, $is_v6 ? pack_sockaddr_in6($port, $address) : pack_sockaddr_in($port, $address) or exit 1;
my $has_greeted = $protocol eq 'tcp' && answer_within $socket, 1;
syswrite $socket, $request;
my $has_answered = answer_within $socket, 5;
1 while answer_within $socket, 0.5 and ++$pieces < 100;
exit not($has_greeted or $has_answered);
