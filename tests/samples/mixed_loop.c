/* mixed_loop N: N rounds that each leave 25 records, of four classes, so that no one share of the stream runs out. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int failed = close(open("/tmp/own", O_WRONLY | O_CREAT, 0644));
	char byte;

	for (int left = atoi(argv[1]); left; left--) {
		for (int i = 0; i < 4; i++) {
			int fd = open("/etc/hostname", O_RDONLY);

			failed |= read(fd, &byte, 1) != 1 || close(fd);
		}
		for (int i = 0; i < 3; i++)
			failed |= chmod("/tmp/own", 0644) || kill(getpid(), SIGCONT);
		for (int i = 0; i < 2; i++)
			failed |= close(socket(AF_UNIX, SOCK_DGRAM, 0));
	}
	return failed;
}
