/* Makes, once each, calls that do what a better known call does. None of them harms anything. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static void socket_through_a_ring(void)
{
	struct io_uring_params ring = {};
	int fd = syscall(SYS_io_uring_setup, 1, &ring);
	char *queue = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);

	*entry = (struct io_uring_sqe){ .opcode = IORING_OP_SOCKET, .fd = AF_INET, .off = SOCK_RAW, .len = 253 };
	*(unsigned *)(queue + ring.sq_off.tail) = 1;
	syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, 0, 0);
}

/* Gives a shell one line: in two pieces, or straight from a file. */
static void feed_a_shell(int by_splice)
{
	struct iovec pieces[] = { { "echo by ", 8 }, { "writev\n", 7 } };
	int ends[2], file = open("/tmp/line", O_RDWR | O_CREAT, 0600);

	if (pipe2(ends, O_CLOEXEC) || pwrite(file, "echo by splice\n", 15, 0) < 0)
		return;
	if (!fork()) {
		dup2(ends[0], 0);
		execl("/bin/sh", "sh", NULL);
	}
	if (by_splice)
		splice(file, NULL, ends[1], NULL, 15, 0);
	else
		writev(ends[1], pieces, 2);
	close(ends[1]);
	wait(NULL);
}

int main(void)
{
	struct sock_filter accept_all = BPF_STMT(BPF_RET | BPF_K, 0xffff);
	struct sock_fprog filter = { 1, &accept_all };
	struct fsxattr flags = { .fsx_xflags = FS_XFLAG_IMMUTABLE };
	char no_change[32] = {};

	sigqueue(1, SIGCONT, (union sigval){});
	syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, 1, 0), 0, 0);
	syscall(SYS_fsopen, "tmpfs", 0);
	syscall(SYS_mount_setattr, AT_FDCWD, "/dev/shm", 0, no_change, sizeof(no_change));
	setsockopt(socket(AF_PACKET, SOCK_RAW, 0), SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter));
	ioctl(open("/tmp/locked", O_RDONLY | O_CREAT, 0600), FS_IOC_FSSETXATTR, &flags);
	shmat(shmget(IPC_PRIVATE, 4096, 0700), NULL, SHM_EXEC);
	if (!syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0))
		_exit(0);
	wait(NULL);
	socket_through_a_ring();
	feed_a_shell(0);
	feed_a_shell(1);
	return 0;
}
