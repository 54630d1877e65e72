# cell.pl SOCKET KERNEL_PID
# Stands for one cell among the commands. It hands its input to the kernel, which writes to this process's own output
# and errors, and it ends when the kernel has done. An interruption is passed on only once the kernel has the cell.
my ($UNIX, $STREAM, $WRITING, $KERNEL_GONE, $INTERRUPTED) = (1, 1, 1, 70, 130);
my ($path, $kernel_pid) = @ARGV;
my $request = do { local $/; <STDIN> };
$SIG{PIPE} = "IGNORE";
$SIG{INT} = sub { exit $INTERRUPTED };

my $kernel;
until (socket($kernel, $UNIX, $STREAM, 0) && connect($kernel, pack("S Z108", $UNIX, $path))) {
    exit $KERNEL_GONE unless kill 0, $kernel_pid;
    select(undef, undef, undef, 0.05);
}
sysread($kernel, my $turn, 1) or exit $KERNEL_GONE;
$SIG{INT} = sub { kill "INT", -$kernel_pid; exit $INTERRUPTED };
syswrite($kernel, "$$\n$request");
shutdown($kernel, $WRITING);
sysread($kernel, my $status, 1) or exit $KERNEL_GONE;
exit $status;
