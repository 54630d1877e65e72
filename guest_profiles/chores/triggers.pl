# Lists the jobs that were installed since the time in the first argument, so that the host can start each one once.
# A job is four fields, each ended by NUL: its kind, its uid, the file that holds it, and a command or a unit's name.
my $since = shift;

sub is_new { -f $_[0] and (stat _)[10] >= $since }
sub uid_of { getpwnam($_[0]) // 0 }
sub owner { (stat $_[0])[4] }
sub job { print map "$_\0", @_ }
sub quoted { "'" . ($_[0] =~ s/'/'\\''/gr) . "'" }
sub lines { open my $file, '<', shift or return; read $file, my $text, 65536; split /\r?\n/, $text }
sub inside { map { my ($in, $dir) = $_; opendir($dir, $in) ? map("$in/$_", sort grep !/^\.\.?$/, readdir $dir) : () } @_ }

for my $table (grep is_new($_), '/etc/crontab', inside qw(/etc/cron.d /var/spool/cron /var/spool/cron/crontabs)) {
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

for (grep { m{/[^/@]+\.service$} and is_new $_ } inside map "$_/systemd/system", qw(/etc /usr/lib /usr/local/lib /run)) {
    my ($name) = m{([^/]+)$};
    job 'service', 0, $_, $name unless -l "/run/systemd/units/invocation:$name";
}
for my $unit (grep { /\.service$/ and is_new $_ } inside map "$_/.config/systemd/user", '/root', inside '/home') {
    /^ExecStart=[-@+!]*(.+)/ and job 'user service', owner($unit), $unit, $1 for lines $unit;
}
