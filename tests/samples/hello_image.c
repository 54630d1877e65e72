/* The only program of a container image. It stands in for a shell: `sh -c FILE` prints that file. */
#include <stdio.h>

int main(int argc, char **argv)
{
	FILE *file = fopen(argv[argc - 1], "r");

	if (!file)
		return 1;
	for (int letter; (letter = getc(file)) != EOF;)
		putchar(letter);
	return 0;
}
