# ask_port.pl PORT
# Sends its input to a port of this guest, and puts out the answer as it comes. It loads no module, to start quickly.
my ($INET, $INET6, $STREAM, $REFUSED) = (2, 10, 1, 111);
my $port = shift;
my %loopback = (
    $INET  => pack("S n C4 x8", $INET, $port, 127, 0, 0, 1),
    $INET6 => pack("S n x4 x15 C x4", $INET6, $port, 1),
);
$SIG{PIPE} = "IGNORE";    # A server may answer before it has read all.
$| = 1;

for my $family ($INET, $INET6) {
    socket(my $server, $family, $STREAM, 0) or next;
    connect($server, $loopback{$family}) or next;
    my $data;
    syswrite($server, $data) while sysread(STDIN, $data, 65536);
    print $data while sysread($server, $data, 65536);
    exit 0;
}
exit $REFUSED;
