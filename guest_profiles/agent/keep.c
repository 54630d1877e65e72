/*
 * Sending the content of files that the run writes. fanotify hands over a descriptor when a written file is closed,
 * which holds even if the file is deleted at once. It does not see memfds, so the tracer points those out.
 */
#include "agent.h"
#include <mntent.h>
#include <sys/fanotify.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#define MAX_HELD 512
#define TALLIES 4096
#define TRUSTED "/etc/ssl/certs/ca-certificates.crt"
/* A file that is closed again and again, such as a log, is sent this often, and then once more at the end. */
#define EAGER_VERSIONS 4

struct file_begin {
	uint64_t inode, size;
	uint32_t device, unused;
};

int notify_fd;
uint64_t files_missed;
static int proc;
static uint64_t file_limit, bytes_left, files_left;
static struct held {
	int fd, is_memfd;
	struct stat sent;
} held[MAX_HELD];
static int held_count;
static struct tally {
	ino_t inode;
	struct timespec born;
	int versions;
} tallies[TALLIES];

void keep_open(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "r");

	proc = open("/proc", O_PATH | O_CLOEXEC);
	notify_fd = fanotify_init(FAN_CLASS_NOTIF | FAN_CLOEXEC | FAN_NONBLOCK | FAN_UNLIMITED_QUEUE,
				  O_RDONLY | O_LARGEFILE | O_CLOEXEC | O_NONBLOCK | O_NOATIME);
	if (!mounts || proc < 0 || notify_fd < 0)
		die("fanotify");
	for (struct mntent *mount; (mount = getmntent(mounts));)
		if (!strcmp(mount->mnt_type, "ext4") || strstr(mount->mnt_type, "tmpfs"))
			if (fanotify_mark(notify_fd, FAN_MARK_ADD | FAN_MARK_FILESYSTEM, FAN_CLOSE_WRITE, AT_FDCWD, mount->mnt_dir))
				die(mount->mnt_dir);
	endmntent(mounts);
}

void keep_reset(uint64_t max_file, uint64_t max_total, uint64_t max_count)
{
	file_limit = 0;
	keep_closed_files();
	while (held_count)
		close(held[--held_count].fd);
	file_limit = max_file, bytes_left = max_total, files_left = max_count;
	files_missed = 0;
}

/* What lies past the part that is kept, for the host to scan. Holes are passed over. */
static void send_rest(int fd, off_t at, off_t end)
{
	static char piece[MAX_PAYLOAD];

	while ((at = lseek(fd, at, SEEK_DATA)) >= 0 && at < end) {
		ssize_t got = pread(fd, piece, end - at < MAX_PAYLOAD ? end - at : MAX_PAYLOAD, at);

		if (got <= 0 || (uint64_t)got > bytes_left) {
			files_missed += got != 0;
			return;
		}
		bytes_left -= got, at += got;
		send_frame(FILE_DATA, 0, piece, got);
		tracing_drain();
	}
}

static void send_file(int fd, const struct stat *file)
{
	static char small[65536];
	size_t size = (uint64_t)file->st_size < file_limit ? (uint64_t)file->st_size : file_limit;

	if (!size)
		return;
	/* Read it all before sending any: while the agent waits for the port, the sample runs and may change it. */
	char *content = size <= sizeof(small) ? small : malloc(size);
	ssize_t got = content && size <= bytes_left && files_left ? pread(fd, content, size, 0) : -1;
	struct file_begin begin = { file->st_ino, file->st_size, major(file->st_dev) << 20 | minor(file->st_dev), 0 };

	if (got > 0) {
		bytes_left -= got, files_left--;
		tracing_drain(); /* the host must learn who wrote it first */
		send_frame(FILE_BEGIN, 0, &begin, sizeof(begin));
		for (ssize_t at = 0; at < got; at += MAX_PAYLOAD)
			send_frame(FILE_DATA, 0, content + at, got - at < MAX_PAYLOAD ? got - at : MAX_PAYLOAD);
		if ((uint64_t)got == file_limit)
			send_rest(fd, got, file->st_size);
		send_frame(FILE_END, 0, NULL, 0);
	} else if (got < 0) {
		files_missed++;
	}
	if (content != small)
		free(content);
}

/* Takes over the descriptor. */
static void hold(int fd, const struct stat *file, int is_memfd)
{
	for (int i = 0; i < held_count; i++)
		if (held[i].sent.st_ino == file->st_ino && held[i].sent.st_dev == file->st_dev)
			return (void)close(fd);
	if (held_count == MAX_HELD) {
		keep_held_files(0);
		while (held_count)
			close(held[--held_count].fd);
	}
	held[held_count++] = (struct held){ fd, is_memfd, { .st_ino = file->st_ino, .st_dev = file->st_dev } };
}

static int count_version(int fd, const struct stat *file)
{
	struct tally *tally = &tallies[file->st_ino % TALLIES];
	struct statx facts = {};

	statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &facts); /* inode numbers are reused */
	struct timespec born = { facts.stx_btime.tv_sec, facts.stx_btime.tv_nsec };

	if (tally->inode != file->st_ino || memcmp(&tally->born, &born, sizeof(born)))
		*tally = (struct tally){ file->st_ino, born, 0 };
	return ++tally->versions;
}

/* certifi, and what is built on it, trusts only the list that it brings. */
static void add_authority(int fd)
{
	static const char list[] = "/cacert.pem";
	static char authority[65536];
	char link[32], path[4096];

	snprintf(link, sizeof(link), "self/fd/%d", fd);
	ssize_t length = readlinkat(proc, link, path, sizeof(path)) - (ssize_t)strlen(list);

	if (length < 0 || memcmp(path + length, list, strlen(list)))
		return;
	int from = open(TRUSTED, O_RDONLY | O_CLOEXEC | O_NONBLOCK), to = openat(proc, link, O_WRONLY | O_APPEND | O_CLOEXEC);

	if ((length = read(from, authority, sizeof(authority))) > 0)
		dprintf(to, "\n%.*s", (int)length, authority);
	close(from);
	close(to);
}

void keep_closed_files(void)
{
	struct fanotify_event_metadata events[64];
	ssize_t length = read(notify_fd, events, sizeof(events));

	for (struct fanotify_event_metadata *event = events; FAN_EVENT_OK(event, length); event = FAN_EVENT_NEXT(event, length)) {
		struct stat file;

		if (file_limit && (uint32_t)event->pid != control->agent && !fstat(event->fd, &file) && S_ISREG(file.st_mode)) {
			if (count_version(event->fd, &file) > EAGER_VERSIONS) {
				hold(event->fd, &file, 0);
				continue;
			}
			send_file(event->fd, &file);
			add_authority(event->fd);
		}
		close(event->fd);
	}
}

void keep_memfd(int pid, int their_fd)
{
	char path[64];
	struct stat file;

	snprintf(path, sizeof(path), "%d/fd/%d", pid, their_fd);
	int fd = openat(proc, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd >= 0 && !fstat(fd, &file) && S_ISREG(file.st_mode))
		return hold(fd, &file, 1);
	close(fd);
	files_missed++;
}

void keep_held_files(int memfds_only)
{
	for (struct held *entry = held; entry < held + held_count; entry++) {
		struct stat now;

		if ((memfds_only && !entry->is_memfd) || fstat(entry->fd, &now))
			continue;
		if (now.st_size != entry->sent.st_size || memcmp(&now.st_mtim, &entry->sent.st_mtim, sizeof(now.st_mtim)))
			send_file(entry->fd, &now);
		entry->sent = now;
	}
}
