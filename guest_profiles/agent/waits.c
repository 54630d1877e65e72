/*
 * Ending long waits early. When the guest has nothing to do, time skips to the next deadline, so things still happen in
 * their order: a watchdog does not fire while its program works, nor a time limit while an answer is on its way.
 */
#include "agent.h"
#include <bpf/bpf.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#define MILLISECOND (SECOND / 1000)
#define LOOK_EVERY (100 * MILLISECOND)
#define BUSY_PERCENT 30
/* After these, each cut takes a second, so that a polling loop stays a polling loop. */
#define INSTANT_CUTS 4
#define TIMER_FRACTION 10000 /* of a second, in micro- or nanoseconds */

/* For each kind: how long the guest and its network must have been quiet, and when a wait no longer keeps its turn. */
static const struct {
	uint64_t quiet, network, overdue;
} patience[] = {
	[W_SLEEP] = { 200 * MILLISECOND, 500 * MILLISECOND, 5 * SECOND },
	[W_WAIT] = { SECOND, 6 * SECOND, 12 * SECOND },
	[W_TIMER] = { SECOND, 6 * SECOND, UINT64_MAX },
};

struct entry {
	struct wait_key key;
	struct wait wait;
	int64_t left; /* in seconds, on the clocks that the run sees */
	int is_overdue;
};

int waits_fd;
static uint64_t looked_at, idle_then, busy_at, cut_at;
static int cuts;

static void note_load(uint64_t now)
{
	static int cpus;
	uint64_t idle = idle_nanoseconds(), span = now - looked_at;

	cpus = cpus ?: get_nprocs();
	int64_t busy = cpus * span - (idle - idle_then);

	if (span > 3 * LOOK_EVERY || busy > (int64_t)(span * BUSY_PERCENT / 100))
		busy_at = now;
	looked_at = now;
	idle_then = idle;
}

static int goes_before(const struct entry *one, const struct entry *other)
{
	if (one->wait.is_shortened != other->wait.is_shortened)
		return one->wait.is_shortened;
	if (one->is_overdue != other->is_overdue)
		return one->is_overdue;
	return one->left < other->left;
}

static int find_next(struct entry *next, uint64_t now)
{
	struct entry entry = {};
	int found = 0;

	for (int seen = 0; seen < MAX_WAITS && !bpf_map_get_next_key(waits_fd, seen ? &entry.key : NULL, &entry.key); seen++) {
		if (bpf_map_lookup_elem(waits_fd, &entry.key, &entry.wait))
			continue;
		uint64_t waited = now > entry.wait.began ? now - entry.wait.began : 0;

		if (entry.wait.kind == W_TIMER && waited >= entry.wait.seconds * SECOND)
			continue; /* it has fired by itself */
		entry.left = (int64_t)entry.wait.seconds - waited / SECOND - (control->skipped - entry.wait.skipped);
		/* A wait for input may be waiting for the very work that keeps the guest busy. */
		int may_jump = entry.wait.kind == W_SLEEP || now - busy_at >= patience[W_WAIT].quiet;

		entry.is_overdue = may_jump && waited >= patience[entry.wait.kind % 4].overdue;
		if (!found++ || goes_before(&entry, next))
			*next = entry;
	}
	return found;
}

static int is_due(const struct entry *entry, uint64_t now)
{
	int kind = entry->wait.kind % 4;

	if (entry->wait.is_shortened || (kind == W_SLEEP && entry->is_overdue))
		return 1;
	if (cuts >= INSTANT_CUTS && now - cut_at < SECOND)
		return 0;
	uint64_t since = entry->wait.began > busy_at ? entry->wait.began : busy_at;

	return now >= since + patience[kind].quiet && now >= control->network_at + patience[kind].network;
}

/* The same call again with no time to wait, so that its result is the kernel's own. */
static int time_out(struct thread *thread, const struct entry *entry)
{
	struct user_regs_struct call = thread->registers;
	long no_time[SCRATCH_WORDS] = {};

	if (call.orig_rax + (thread_is_compat(thread) ? COMPAT : 0) != entry->wait.call)
		return 0;
	*call_argument(&call, entry->wait.position) = entry->wait.special == S_MILLISECONDS ? 0 : thread_scratch(thread);
	if (!thread_call(thread, &call, no_time))
		return 0;
	thread->registers.rax = call.rax;
	thread->registers.orig_rax = -1;
	return 1;
}

static int ring(struct thread *thread, const struct entry *entry)
{
	struct user_regs_struct call = thread->registers;
	long at_once[SCRATCH_WORDS] = { entry->wait.interval, 0, 0, TIMER_FRACTION };
	uint64_t of_an_alarm[] = { 0, thread_scratch(thread), 0, 0 };
	uint64_t of_a_timer[] = { entry->key.timer, 0, thread_scratch(thread), 0 };
	int is_an_alarm = entry->wait.special != S_TIMER;

	if (thread_is_compat(thread))
		return 0;
	call.orig_rax = is_an_alarm ? SYS_setitimer : entry->wait.call;
	for (int position = 0; position < 4; position++)
		*call_argument(&call, position) = (is_an_alarm ? of_an_alarm : of_a_timer)[position];
	return thread_call(thread, &call, at_once) && !call.rax;
}

static void skip_to(const struct entry *entry, uint64_t now)
{
	struct record record = {
		R_CUT, entry->wait.call, entry->wait.pid, entry->key.task, entry->wait.uid, now,
		.args = { entry->wait.seconds, entry->wait.kind },
	};

	if (entry->left >= 0)
		clocks_skip(entry->left + 1); /* one more, for the fraction of a second that is not read */
	tracing_send(&record);
	cuts++;
	cut_at = nanoseconds();
}

static void cut(struct entry *entry, uint64_t now)
{
	struct thread thread;

	bpf_map_delete_elem(waits_fd, &entry->key);
	if (entry->wait.is_shortened)
		return skip_to(entry, now);
	if (!thread_stop(&thread, entry->key.task))
		return;
	int was_waiting = (int64_t)thread.registers.orig_rax >= 0 && (int32_t)thread.registers.rax < 0;

	if (was_waiting && (entry->wait.kind == W_TIMER ? ring(&thread, entry) : time_out(&thread, entry))) {
		skip_to(entry, now);
		if (entry->wait.interval >= LONG_WAIT) {
			entry->wait.seconds = entry->wait.interval;
			entry->wait.began = now;
			entry->wait.skipped = control->skipped;
			bpf_map_update_elem(waits_fd, &entry->key, &entry->wait, BPF_ANY);
		}
	}
	thread_release(&thread);
}

void waits_serve(void)
{
	uint64_t now = control->has_waits && !control->closing ? nanoseconds() : 0;
	struct entry next;

	if (now < looked_at + LOOK_EVERY)
		return;
	note_load(now);
	clocks_show_uptime();
	if (find_next(&next, now) && is_due(&next, now))
		cut(&next, now);
}
