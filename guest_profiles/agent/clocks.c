/* The guest's clocks: setting them, and moving them on by the time that a cut wait would have taken. */
#include "agent.h"
#include <sched.h>
#include <sys/mount.h>

#define DAY 86400
#define MAX_MOVED (400 * DAY) /* The simulated internet's certificates outlast this. */
#define CLOCK_SOURCE "/sys/devices/system/clocksource/clocksource0/current_clocksource"
#define UPTIME_COPY "/dev/shm/.uptime"

static int uptime_fd, source_fd, copy_fd = -1;
static int can_skew;
static uint32_t moved;

uint64_t nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

/* Commands inherit this, so the guest does not look freshly booted. */
long clocks_add_uptime(void)
{
	long seconds = 20 * DAY + time(NULL) % (60 * DAY);
	char offset[64];

	snprintf(offset, sizeof(offset), "boottime %ld 0", seconds);
	if (unshare(CLONE_NEWTIME))
		die("make a time namespace");
	write_setting("/proc/self/timens_offsets", offset);
	int fd = open("/proc/self/ns/time_for_children", O_RDONLY);

	if (setns(fd, CLONE_NEWTIME))
		die("enter the time namespace");
	close(fd);
	uptime_fd = open("/proc/uptime", O_RDONLY | O_CLOEXEC);
	source_fd = open(CLOCK_SOURCE, O_WRONLY | O_CLOEXEC);
	return seconds;
}

static void read_uptime(double *up, double *idle)
{
	char text[64] = {};

	*up = *idle = 0;
	if (pread(uptime_fd, text, sizeof(text) - 1, 0) > 0)
		sscanf(text, "%lf %lf", up, idle);
}

/* Summed over the CPUs. */
uint64_t idle_nanoseconds(void)
{
	double up, idle;

	read_uptime(&up, &idle);
	return idle * SECOND;
}

void clocks_show_uptime(void)
{
	double up, idle;
	char text[64];

	if (copy_fd < 0)
		return;
	read_uptime(&up, &idle);
	if (pwrite(copy_fd, text, snprintf(text, sizeof(text), "%.2f %.2f\n", up + moved, idle + moved), 0) < 0)
		umount2("/proc/uptime", MNT_DETACH);
}

/* With the ACPI timer as its source, a clock is read by a system call, where the tracer can add the skew. */
static void begin_skewing(void)
{
	static const char source[] = "acpi_pm";
	char now[sizeof(source)] = {};
	int fd = open(CLOCK_SOURCE, O_RDONLY | O_CLOEXEC);

	can_skew = write(source_fd, source, strlen(source)) > 0 && read(fd, now, strlen(source)) > 0 && !strcmp(now, source);
	close(fd);
	copy_fd = open(UPTIME_COPY, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
	if (copy_fd < 0)
		return;
	clocks_show_uptime();
	mount(UPTIME_COPY, "/proc/uptime", NULL, MS_BIND, NULL);
	unlink(UPTIME_COPY);
}

void clocks_skip(uint32_t seconds)
{
	struct timespec now;

	control->skipped += seconds;
	if (moved + seconds > MAX_MOVED)
		return;
	if (!moved && control->trigger_flags & CUT_WAITS)
		begin_skewing();
	moved += seconds;
	clock_gettime(CLOCK_REALTIME, &now);
	now.tv_sec += seconds;
	clock_settime(CLOCK_REALTIME, &now);
	control->clock_offset += seconds;
	if (can_skew)
		control->skew += seconds;
	clocks_show_uptime();
}
