# make_folder.pl PATH UID
# Makes a folder and those above it, and gives each new one to that user.
my ($path, $uid) = @ARGV;
my $folder = "";
for my $name (grep { length } split "/", $path) {
    $folder .= "/$name";
    next if -d $folder;
    mkdir $folder, 0755 or die "$folder: $!\n";
    chown $uid, $uid, $folder;
}
