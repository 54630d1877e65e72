# Gives a Perl sample the platform and the random draws of a variation.
package varied;

if (my $platform = $ENV{VARIED_PLATFORM}) {
    require File::Spec;    # These choose their ways as they load, and must choose those of Linux.
    require IO::Socket;
    $^O = $platform eq 'windows' ? 'MSWin32' : 'darwin';
}
*CORE::GLOBAL::rand = sub (;$) { $ENV{VARIED_DRAW} * ($_[0] || 1) } if defined $ENV{VARIED_DRAW};

1;
