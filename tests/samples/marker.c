/* Writes /tmp/<first argument> by a relative path: directly, from a thread, or from a daemon. */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static void *mark(void *name)
{
	if (chdir("/tmp"))
		return name;
	int fd = open(name, O_WRONLY | O_CREAT, 0644);

	return write(fd, "marker\n", 7) == 7 && !close(fd) ? NULL : name;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (!strcmp(argv[1], "thread"))
		return pthread_create(&thread, NULL, mark, argv[1]) || pthread_join(thread, NULL);
	if (!strcmp(argv[1], "daemon") && (daemon(0, 0) || fork() || usleep(700000)))
		return 0;
	return mark(argv[1]) != NULL;
}
