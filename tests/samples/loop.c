/* loop read N: N rounds of open, read, close. loop write N: N one-byte writes. Both end by leaving a marker. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int out = open("/tmp/bytes", O_WRONLY | O_CREAT, 0644), failed = 0;
	char byte = 'x';

	for (int left = atoi(argv[2]); left; left--) {
		if (argv[1][0] == 'w') {
			failed |= write(out, &byte, 1) != 1;
		} else {
			int fd = open("/etc/hostname", O_RDONLY);

			failed |= read(fd, &byte, 1) != 1 || close(fd);
		}
	}
	return failed || write(open("/tmp/marker", O_WRONLY | O_CREAT, 0644), "done\n", 5) != 5;
}
