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
my @homes = ('/root', inside '/home');
my @user_folders = (map("$_/systemd/user", qw(/etc /usr/lib)), map "$_/.config/systemd/user", @homes);
for my $unit (grep { /\.service$/ and is_new $_ } inside @user_folders) {
    /^ExecStart=[-@+!]*(.+)/ and job 'user service', owner($unit), $unit, $1 for lines $unit;
}

my @own_files = qw(.bashrc .bash_profile .bash_login .bash_logout .profile .shrc .zshrc .zshenv .zprofile .ssh/rc);
my @shared_files = qw(/etc/profile /etc/bash.bashrc /etc/bashrc /etc/zsh/zshrc /etc/ssh/sshrc);
# What useradd has copied for a new account is the guest's own.
sub is_stock { my ($name) = $_[0] =~ m{([^/]+)$}; join("\n", lines $_[0]) eq join "\n", lines "/etc/skel/$name" }
for my $file (@shared_files, inside('/etc/profile.d'), map { my $home = $_; map "$home/$_", @own_files } @homes) {
    job 'start-up file', owner($file), $file, 'bash --norc +m -ic ' . quoted '. ' . quoted $file
        if is_new $file and not is_stock $file;
}
for my $entry (grep is_new($_), inside '/etc/xdg/autostart', map "$_/.config/autostart", @homes) {
    /^Exec=(.+)/ and job 'start-up file', owner($entry), $entry, $1 =~ s/ %\w//gr for lines $entry;
}
job 'hook', 0, $_, quoted $_ for grep { is_new $_ and -x _ } inside qw(/etc/update-motd.d /etc/network/if-up.d);
for my $rules (grep is_new($_), inside map "$_/udev/rules.d", qw(/etc /run /usr/lib)) {
    job 'hook', 0, $rules, $_ for map /^[^#]*\bRUN(?:\{program\})?\+?="([^"]+)"/, lines $rules;
}
for my $settings (grep is_new($_), '/etc/apt/apt.conf', inside '/etc/apt/apt.conf.d') {
    job 'hook', 0, $settings, $_ for map /-Invoke[\w-]*(?:::)?\s*\{?\s*"([^"]+)"/, lines $settings;
}
# Any Python loads the first kind, and any program the second.
my @libraries = inside grep m{/python3[\d.]*$}, inside qw(/usr/lib /usr/local/lib), map "$_/.local/lib", @homes;
my @python_files = (@libraries, inside grep(/-packages$/, @libraries), grep m{/python3[\d.]*$}, inside '/etc');
job 'hook', owner($_), $_, 'python3 -c pass' for grep { /(\.pth|customize\.py)$/ and is_new $_ } @python_files;
job 'hook', 0, $_, 'ls /' for grep is_new($_), '/etc/ld.so.preload';

if ($asks_systemd) {
    my $pending = `/usr/bin/systemctl list-jobs --no-legend --full`;
    die "systemd does not answer\n" if $?;
    $pending .= join "\n", '', lines '/run/systemd/shutdown/scheduled';
    job 'reboot', 0, '', '' if $pending =~ /\b(reboot|kexec)\.target|^MODE=(reboot|kexec)/m;
    job 'poweroff', 0, '', '' if $pending =~ /\b(poweroff|halt)\.target|^MODE=(poweroff|halt)/m;
}
