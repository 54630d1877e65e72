/*
 * Long waits and timers are listed for the agent, which ends them early and moves the clocks on (agent/waits.c).
 * Nothing can move the kernel's monotonic clock, so the run's tasks see it through a skew: that is added to what they
 * read, and taken from the deadlines that they give.
 */
#pragma once
#include "emit.h"

#define FOR_EVER (1 << 25)
#define FIRST_DATE 1000000000 /* A deadline before this is on a clock that began at boot. */
#define TIMER_ABSTIME 1
#define ITIMER_REAL 0
#define FUTEX_OPERATION 0x7f
#define FUTEX_WAIT 0
#define FUTEX_WAIT_BITSET 9
#define CLOCK_MONOTONIC 1
#define CLOCK_MONOTONIC_RAW 4
#define CLOCK_BOOTTIME 7
#define SKEWED_CLOCKS (1 << CLOCK_MONOTONIC | 1 << CLOCK_MONOTONIC_RAW | 1 << CLOCK_BOOTTIME)

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_WAITS);
	__type(key, struct wait_key);
	__type(value, struct wait);
} waits SEC(".maps");

/* Every form of time that these calls take begins with the low 32 bits of its seconds. */
static __always_inline __u32 seconds_at(__u64 address, int compat)
{
	__u32 words[2] = {};

	bpf_probe_read_user(words, sizeof(words), (void *)address);
	return !compat && words[1] ? FOR_EVER : words[0];
}

/* Until the call returns. A loop may use the same value again. */
static __always_inline int rewrite(struct state *state, __u64 address, __u32 asked, __u32 given)
{
	if (bpf_probe_write_user((void *)address, &given, sizeof(given)))
		return 0;
	if (!state->rewritten)
		state->asked = asked;
	state->rewritten = address;
	state->given = given;
	return 1;
}

/* The seconds from now to a deadline, which is put on the kernel's clock if it is on a skewed one. */
static __always_inline __u32 seconds_until(struct state *state, int special, __u64 address, __u32 deadline)
{
	__u32 now = bpf_ktime_get_ns() / NANOSECONDS, skew = control.skew;

	if (deadline >= FIRST_DATE)
		return deadline - now - control.clock_offset;
	if (skew && deadline > skew && rewrite(state, address, deadline, deadline - skew))
		deadline -= skew;
	/* A timer's clock is not among the arguments, but a deadline on the uptime is weeks away. */
	int is_uptime = special == S_TIMER
				? deadline - now >= control.uptime_offset - 1
				: special == S_CLOCK_SLEEP && state->args[0] == CLOCK_BOOTTIME;

	return deadline - now - (is_uptime ? control.uptime_offset : 0);
}

static __always_inline int is_deadline(struct state *state, int special)
{
	if (special == S_FUTEX)
		return (state->args[1] & FUTEX_OPERATION) == FUTEX_WAIT_BITSET;
	return (special == S_CLOCK_SLEEP || special == S_TIMER) && state->args[1] & TIMER_ABSTIME;
}

static __always_inline int kind_of_wait(struct state *state, int special)
{
	int operation = state->args[1] & FUTEX_OPERATION;

	switch (special) {
	case S_SLEEP:
	case S_CLOCK_SLEEP:
		return W_SLEEP;
	case S_SELECT:
		return (int)state->args[0] ? W_WAIT : W_SLEEP;
	case S_FUTEX:
		return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET ? W_WAIT : 0;
	case S_ITIMER:
		return (int)state->args[0] == ITIMER_REAL ? W_TIMER : 0;
	case S_ALARM:
	case S_TIMER:
		return W_TIMER;
	}
	return W_WAIT;
}

static __always_inline void note_wait(struct task_struct *task, struct state *state, struct plan *plan, int compat)
{
	int special = plan->special, kind = kind_of_wait(state, special);
	__u64 limit = argument(state, plan->limit);
	struct wait_key key = { task->pid };
	struct wait wait = { .kind = kind, .special = special, .position = plan->limit, .call = state->call };

	if (!kind || (kind != W_SLEEP && !(control.trigger_flags & CUT_WAITS)))
		return;
	if (kind == W_TIMER)
		key = (struct wait_key){ task->tgid, special == S_TIMER ? state->call : 1, special == S_TIMER ? state->args[0] : 0 };
	if (special == S_ITIMER || special == S_TIMER) {
		wait.interval = seconds_at(limit, compat);
		limit += compat ? 8 : 16;
	}
	if (special == S_ALARM || special == S_MILLISECONDS)
		wait.seconds = special == S_ALARM ? limit : (int)limit > 0 ? (__u32)limit / 1000 : 0;
	else if (limit)
		wait.seconds = seconds_at(limit, compat);
	__u32 asked = wait.seconds;

	if (asked && is_deadline(state, special))
		wait.seconds = seconds_until(state, special, limit, asked);
	if (wait.seconds < LONG_WAIT || wait.seconds >= FOR_EVER) {
		if (kind == W_TIMER)
			bpf_map_delete_elem(&waits, &key);
		return;
	}
	/* The agent cannot stop a task that has a debugger, such as itself. So its sleep is shortened here. */
	if (kind == W_SLEEP && task->ptrace)
		wait.is_shortened = rewrite(state, limit, asked, (state->rewritten ? state->given : asked) - wait.seconds + 2);
	wait.began = bpf_ktime_get_ns();
	wait.skipped = control.skipped;
	wait.pid = task->tgid;
	wait.uid = task->cred->euid.val;
	bpf_map_update_elem(&waits, &key, &wait, BPF_ANY);
	state->is_waiting = kind != W_TIMER;
	control.has_waits = 1;
}

static __always_inline void wait_begins(struct task_struct *task, struct state *state, struct plan *plan, int compat)
{
	__u64 clock = state->args[0];

	if (plan->special != S_CLOCK)
		note_wait(task, state, plan, compat);
	else
		state->reads_clock = control.skew && clock < 8 && SKEWED_CLOCKS >> clock & 1;
	state->is_timed = state->reads_clock || state->rewritten || state->is_waiting;
}

static __always_inline void wait_ends(struct task_struct *task, struct state *state, long result)
{
	struct wait_key key = { task->pid };
	__u32 seconds = 0;

	if (state->is_waiting)
		bpf_map_delete_elem(&waits, &key);
	/* The kernel may have put the time that is left there. */
	if (state->rewritten && seconds_at(state->rewritten, 1) == state->given)
		bpf_probe_write_user((void *)state->rewritten, &state->asked, sizeof(state->asked));
	if (state->reads_clock && !result) {
		seconds = seconds_at(state->args[1], 1) + control.skew;
		bpf_probe_write_user((void *)state->args[1], &seconds, sizeof(seconds));
	}
	state->is_timed = state->is_waiting = state->reads_clock = 0;
	state->rewritten = 0;
}
