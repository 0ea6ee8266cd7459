# Fills and drops large hashes: a million small blocks live at once, freed in scattered order.
use strict;
use warnings;

my $total = 0;
for my $round (1 .. 4) {
    my %orders;
    $orders{"order-$round-$_"} = [$_, "customer-" . $_ % 977] for 1 .. 400_000;
    $total += keys %orders;
}
print "$total\n";
