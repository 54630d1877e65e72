# call_function.pl FILE FUNCTION: loads a file, and calls a function in it with decoy arguments.
my ($file, $name) = splice @ARGV;
open my $source, '<', $file or die "$file: $!";
my @packages = map { /^\s*package\s+([\w:]+)/ } <$source>;
do $file;
die $@ if $@;
my ($function) = grep { $_ } map { $_->can($name) } @packages, 'main';
eval { $function->(('decoy') x 3) };    # Decoy arguments are bound to upset it at some point.
