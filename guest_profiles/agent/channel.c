/* Frames over the virtio-serial port. */
#include "agent.h"
#include <glob.h>
#include <sys/reboot.h>

int port;
static uint32_t sequence;

_Noreturn void die(const char *what)
{
	fprintf(stderr, "agent: %s: %s\n", what, strerror(errno));
	sleep(1);
	reboot(RB_POWER_OFF); /* so that the host need not wait for its deadline */
	exit(1);
}

void channel_open(void)
{
	glob_t found;

	while (glob("/dev/vport*", 0, NULL, &found))
		usleep(20000);
	port = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
	if (port < 0)
		die("open the port");
	globfree(&found);
}

static void write_all(const char *data, size_t length)
{
	while (length) {
		ssize_t written = write(port, data, length);

		if (written < 0)
			usleep(1000); /* short of memory, most likely; the host's deadline bounds this */
		else
			data += written, length -= written;
	}
}

void send_frame(uint32_t type, uint32_t stream, const void *payload, size_t length)
{
	static char small[4096];
	struct frame frame = { type, stream, sequence++, length };
	/* Each write is a trip to the host, so a small frame goes in one. */
	size_t joined = length <= sizeof(small) - sizeof(frame) ? length : 0;

	memcpy(small, &frame, sizeof(frame));
	if (joined)
		memcpy(small + sizeof(frame), payload, joined);
	write_all(small, sizeof(frame) + joined);
	write_all((const char *)payload + joined, length - joined);
}

void send_number(uint32_t type, uint32_t stream, int32_t number)
{
	send_frame(type, stream, &number, sizeof(number));
}

/* Returns 1 with the next whole frame, or 0 when none is waiting. The payload is followed by a NUL. */
int channel_receive(struct frame *frame, char **payload)
{
	static struct {
		struct frame frame;
		char payload[MAX_PAYLOAD + 1];
	} in;
	static size_t have;

	for (;;) {
		size_t need = sizeof(in.frame) + (have < sizeof(in.frame) ? 0 : in.frame.length);
		struct pollfd ready = { port, POLLIN, 0 };

		if (need > sizeof(in.frame) + MAX_PAYLOAD)
			die("frame too long");
		if (have == need)
			break;
		if (poll(&ready, 1, 0) < 1 || !(ready.revents & POLLIN))
			return 0;
		ssize_t got = read(port, (char *)&in + have, need - have);

		if (got <= 0)
			return 0;
		have += got;
	}
	have = 0;
	in.payload[in.frame.length] = 0;
	*frame = in.frame;
	*payload = in.payload;
	return 1;
}
