/* Cutting long sleeps short, by rewriting the seconds that the call is about to read. */
#pragma once
#include "emit.h"

#define LONG_SLEEP 3
#define FOR_EVER (1 << 25)
/* After these, a cut sleep lasts a second, so that a polling loop stays a polling loop. */
#define INSTANT_CUTS 4
#define CLOCK_REALTIME 0
#define CLOCK_MONOTONIC 1
#define TIMER_ABSTIME 1

/* Every form of time that these calls take begins with the low 32 bits of its seconds. */
static __always_inline int cut_sleep(struct state *state, int special, int compat)
{
	__u64 address = special == S_SLEEP ? state->args[0] : special == S_SELECT ? state->args[4] : state->args[2];
	__u32 words[2] = {}, now = 0;

	if (!control.cut_sleeps || (special == S_SELECT && (int)state->args[0]))
		return 0;
	if (special == S_CLOCK_SLEEP && state->args[1] & TIMER_ABSTIME) {
		if (state->args[0] > CLOCK_MONOTONIC)
			return 0;
		now = bpf_ktime_get_ns() / NANOSECONDS + (state->args[0] == CLOCK_REALTIME ? control.clock_offset : 0);
	}
	if (bpf_probe_read_user(words, sizeof(words), (void *)address) || (!compat && words[1]))
		return 0;
	__u32 seconds = words[0] - now, shorter = now + (control.sleeps_cut >= INSTANT_CUTS);

	if (seconds < LONG_SLEEP || seconds >= FOR_EVER || bpf_probe_write_user((void *)address, &shorter, sizeof(shorter)))
		return 0;
	control.sleeps_cut++;
	state->sleep_address = special == S_SELECT ? 0 : address; /* select writes there itself */
	state->sleep_asked = words[0];
	state->args[5] = seconds;
	return 1;
}

/* A loop may use the same value again. An interrupted call may have put the time that is left there. */
static __always_inline void restore_sleep(struct state *state, long result)
{
	if (state->sleep_address && !result)
		bpf_probe_write_user((void *)state->sleep_address, &state->sleep_asked, sizeof(state->sleep_asked));
	state->sleep_address = 0;
}
