/* Starting commands, several at once, and relaying their input, output and exit status. */
#include "agent.h"
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define MAX_STRINGS 4096

/* What daemons start from then on belongs to the latest command that is not hidden, or that has RUN_LEADS. */
enum { RUN_HIDDEN = 1, RUN_STDIN = 2, RUN_LEADS = 4, RUN_TERMINAL = 8 };

/* Followed by the folder, the arguments and the environment, each ended by NUL. */
struct run {
	uint32_t flags, uid, gid, arguments, variables;
};

static struct command {
	uint32_t stream; /* 0 when this entry is free */
	pid_t pid;       /* 0 once it has exited */
	int fds[3];      /* -1 once closed */
	char *input;
	size_t input_length;
	int input_ended;
} commands[MAX_COMMANDS];

static struct command *find(uint32_t stream)
{
	for (struct command *command = commands; command < commands + MAX_COMMANDS; command++)
		if (command->stream == stream)
			return command;
	return NULL;
}

static void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* Runs in the child of vfork, so it makes system calls and nothing else. */
static int become(struct run *run, int *fds, char *folder, char **argv, char **environment)
{
	struct rlimit files = { 1024, 524288 };
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setrlimit(RLIMIT_NOFILE, &files);
	setsid();
	for (int fd = 0; fd < 3; fd++)
		dup2(fds[fd], fd);
	if (run->flags & RUN_TERMINAL && ioctl(0, TIOCSCTTY, 0))
		return errno;
	if (syscall(SYS_setgroups, 1, &run->gid) || syscall(SYS_setgid, run->gid) || syscall(SYS_setuid, run->uid) ||
	    chdir(folder))
		return errno;
	execve(argv[0], argv, environment);
	return errno;
}

/* The command's input and output are both the master's side, and it has no separate errors. */
static int open_terminal(struct command *command, int *theirs, struct run *run)
{
	int master = command->fds[1] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);

	if (master < 0 || unlockpt(master) || (command->fds[0] = fcntl(master, F_DUPFD_CLOEXEC, 0)) < 0)
		return errno;
	for (int fd = 0; fd < 3; fd++)
		if ((theirs[fd] = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
			return errno;
	return fchown(theirs[0], run->uid, -1) ? errno : 0;
}

void command_run(uint32_t stream, char *payload, size_t length)
{
	static char *strings[MAX_STRINGS + 2];
	static volatile int failure;
	struct run *run = (struct run *)payload;
	struct command *command = find(0);
	char *folder = payload + sizeof(*run), *next = folder;
	int theirs[3] = { -1, -1, -1 }, ends[2];

	if (!command || !run->arguments || run->arguments + run->variables > MAX_STRINGS)
		return send_number(STARTED, stream, command ? -E2BIG : -EAGAIN);
	memset(strings, 0, (run->arguments + run->variables + 2) * sizeof(*strings));
	for (uint32_t i = 0; i < run->arguments + run->variables && next < payload + length; i++)
		strings[i + (i >= run->arguments)] = next += strlen(next) + 1;
	*command = (struct command){ stream, .fds = { -1, -1, -1 } };
	failure = run->flags & RUN_TERMINAL ? open_terminal(command, theirs, run) : 0;
	for (int fd = 0; fd < 3 && !(run->flags & RUN_TERMINAL); fd++) {
		if (!fd && !(run->flags & RUN_STDIN)) {
			/* O_NOATIME lets the host tell this from a /dev/null that the sample chose for itself. */
			theirs[0] = open("/dev/null", O_RDONLY | O_CLOEXEC | O_NOATIME);
		} else if (pipe2(ends, O_CLOEXEC)) {
			failure = errno;
		} else {
			theirs[fd] = ends[!!fd], command->fds[fd] = ends[!fd];
			fcntl(command->fds[fd], F_SETFL, O_NONBLOCK);
			/* So that a command which is not root can reopen /dev/stdout. */
			if (fchown(ends[0], run->uid, run->gid))
				failure = errno;
		}
	}
	control->spawn_hidden = run->flags & RUN_HIDDEN;
	if (!control->spawn_hidden || run->flags & RUN_LEADS)
		control->command = stream;
	pid_t pid = failure ? 0 : vfork();

	if (!pid && !failure) {
		failure = become(run, theirs, folder, strings, strings + run->arguments + 1);
		_exit(127);
	}
	if (pid < 0)
		failure = errno;
	for (int fd = 0; fd < 3; fd++)
		close_fd(&theirs[fd]);
	command->pid = failure ? 0 : pid;
	send_number(STARTED, stream, failure ? -failure : pid);
}

/* An empty write closes the command's input, once what came before has been taken. */
void command_write(uint32_t stream, const char *data, size_t length)
{
	struct command *command = find(stream);

	if (!command || command->fds[0] < 0)
		return;
	char *grown = realloc(command->input, command->input_length + length + 1);

	if (!grown)
		die("buffer input");
	memcpy(grown + command->input_length, data, length);
	command->input = grown;
	command->input_length += length;
	command->input_ended = !length;
}

void command_signal(uint32_t stream, int signal)
{
	struct command *command = find(stream);

	if (command && command->pid)
		kill(-command->pid, signal);
}

void command_resize(uint32_t stream, const void *size)
{
	struct command *command = find(stream);

	if (command)
		ioctl(command->fds[1], TIOCSWINSZ, size);
}

int commands_watch(struct pollfd *fds)
{
	int count = 0;

	for (struct command *command = commands; command < commands + MAX_COMMANDS; command++)
		for (int fd = 0; command->stream && fd < 3; fd++)
			if (command->fds[fd] >= 0 && (fd || command->input_length))
				fds[count++] = (struct pollfd){ command->fds[fd], fd ? POLLIN : POLLOUT, 0 };
	return count;
}

/* Returns whether there was output. */
static int relay(struct command *command)
{
	static char buffer[65536];
	int sent = 0;

	if (command->input_length) {
		ssize_t written = write(command->fds[0], command->input, command->input_length);

		if (written > 0)
			memmove(command->input, command->input + written, command->input_length -= written);
		else if (errno != EAGAIN)
			command->input_length = 0;
	}
	if (command->input_ended && !command->input_length)
		close_fd(&command->fds[0]);
	for (int fd = 1; fd < 3; fd++) {
		ssize_t got = command->fds[fd] < 0 ? -1 : read(command->fds[fd], buffer, sizeof(buffer));

		if (got > 0)
			send_frame(fd == 1 ? STDOUT : STDERR, command->stream, buffer, got), sent = 1;
		else if (!got || errno == EIO) /* the end of a pipe, or of a terminal */
			close_fd(&command->fds[fd]);
	}
	return sent;
}

static void tell_of_exit(pid_t pid, int status)
{
	for (struct command *command = commands; command < commands + MAX_COMMANDS; command++)
		if (command->stream && command->pid == pid) {
			for (int round = 0; round < 32 && relay(command); round++)
				; /* a terminal gives its last output in small pieces */
			send_heartbeat(HEARTBEAT, 0); /* so that the host knows what it left running */
			send_number(EXITED, command->stream, status);
			command->pid = 0;
		}
}

/* It asked its parent to trace it, or was too slow to stop for a cut. The trap is ptrace's own. */
static void let_go(pid_t pid, int status)
{
	int signal = WSTOPSIG(status) & 0x7f;

	ptrace(PTRACE_DETACH, pid, 0, signal == SIGTRAP ? 0 : signal);
}

void commands_serve(void)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
		if (WIFSTOPPED(status))
			let_go(pid, status);
		else
			tell_of_exit(pid, status);
	for (struct command *command = commands; command < commands + MAX_COMMANDS; command++) {
		if (!command->stream)
			continue;
		relay(command);
		/* A daemon that the command left behind may still be writing to its output. */
		if (!command->pid && command->fds[1] < 0 && command->fds[2] < 0) {
			close_fd(&command->fds[0]);
			free(command->input);
			command->stream = 0;
		}
	}
}
