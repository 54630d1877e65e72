/* Stands in for a packed program: a string that exists only in memory, for an instant. */
#include <stdlib.h>
#include <unistd.h>

static volatile char key = 1;

int main(int argc, char **argv)
{
	const char *hidden = "voqbdlfe!jo!nfnpsz";
	volatile char *plain = malloc(1 << 20);

	for (int i = 0; hidden[i]; i++)
		plain[500000 + i] = hidden[i] - key;
	if (argc > 1)
		execv(argv[1], argv + 1);
	_exit(0);
}
