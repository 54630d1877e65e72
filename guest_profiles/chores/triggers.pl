# Lists the jobs that were installed since the time in the first argument, so that the host can start each one once.
# A job is four fields, each ended by NUL: its kind, its uid, the file that holds it, and a command or a unit's name.
# One of the kind 'other' cannot be started. With a second argument of 1, a shutdown that is to come is listed too.
my ($since, $asks_systemd) = @ARGV;

sub is_new { -f $_[0] and (stat _)[10] >= $since }
sub uid_of { getpwnam($_[0]) // 0 }
sub owner { (stat $_[0])[4] }
sub job { print map "$_\0", @_ }
sub quoted { "'" . ($_[0] =~ s/'/'\\''/gr) . "'" }
sub lines { open my $file, '<', shift or return; read $file, my $text, 65536; split /\r?\n/, $text }
sub inside { map { my ($in, $dir) = $_; opendir($dir, $in) ? map("$in/$_", sort grep !/^\.\.?$/, readdir $dir) : () } @_ }

for my $table (grep is_new($_), '/etc/crontab', inside qw(/etc/cron.d /var/spool/cron /var/spool/cron/crontabs)) {
    job 'other', 0, $table, '' if -s $table > 65536;
    my ($own) = $table =~ m{^/var/.*/([^/]+)$};
    for (lines $table) {
        my ($command) = /^\s*(?:\@\w+|[\d*]\S*(?:\s+\S+){4})\s+(\S.*)/ or next;
        my $user = $own // ($command =~ s/^(\S+)\s+// ? $1 : next);
        job 'cron job', uid_of($user), $table, $command =~ s/\\%/%/gr;
    }
}
job 'cron job', 0, $_, quoted $_ for grep { is_new $_ and -x _ } inside map "/etc/cron.$_", qw(hourly daily weekly monthly);
job 'at job', owner($_), $_, 'sh ' . quoted $_ for grep { m{/a\w+$} and is_new $_ } inside '/var/spool/cron/atjobs';
job 'boot script', 0, $_, quoted($_) . ' start' for grep { is_new $_ and -x _ } '/etc/rc.local', inside '/etc/init.d';

my @unit_folders = map "$_/systemd/system", qw(/etc /usr/lib /usr/local/lib /run);
my %listed;
sub service { job 'service', 0, @_ unless $listed{$_[1]}++ or -l "/run/systemd/units/invocation:$_[1]" }

m{/([^/@]+\.service)$} and is_new $_ and service $_, $1 for inside @unit_folders;
m{/([^/@]+@[^/]+\.service)$} and (lstat)[10] >= $since and service $_, $1 for inside grep /\.wants$/, inside @unit_folders;
for my $waiter (grep { /\.(timer|path|socket)$/ and is_new $_ } inside @unit_folders, '/run/systemd/transient') {
    my ($named) = map /^(?:Unit|Service)=(\S+)/, lines $waiter;
    my ($stem) = $waiter =~ m{([^/]+)\.\w+$};
    my $is_per_connection = grep /^Accept=(yes|true|on|1)/, lines $waiter;
    $is_per_connection ? job('other', 0, $waiter, '') : service($waiter, $named // "$stem.service");
}
for my $drop_in (grep is_new($_), inside grep /\.service\.d$/, inside @unit_folders) {
    job 'other', 0, $drop_in, '' if grep /^Exec\w+=\S/, lines $drop_in;
}
my @user_folders = (map("$_/systemd/user", qw(/etc /usr/lib)), map "$_/.config/systemd/user", '/root', inside '/home');
for my $unit (grep { /\.service$/ and is_new $_ } inside @user_folders) {
    /^ExecStart=[-@+!]*(.+)/ and job 'user service', owner($unit), $unit, $1 for lines $unit;
}

if ($asks_systemd) {
    my $pending = `/usr/bin/systemctl list-jobs --no-legend --full`;
    die "systemd does not answer\n" if $?;
    $pending .= join "\n", '', lines '/run/systemd/shutdown/scheduled';
    job 'reboot', 0, '', '' if $pending =~ /\b(reboot|kexec)\.target|^MODE=(reboot|kexec)/m;
    job 'poweroff', 0, '', '' if $pending =~ /\b(poweroff|halt)\.target|^MODE=(poweroff|halt)/m;
}
