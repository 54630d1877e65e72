/* What goes through a pipe is never in a file. This is extra: past its limits, nothing counts as lost. */
#pragma once
#include "emit.h"

#define MAX_PIPED (64 << 10) /* for each process */

/* Calls such as splice and writev have no one buffer to copy. A pipe that they feed is copied where it is read. */
static __always_inline __u32 *spliced_slot(__u32 inode)
{
	return &control.spliced[inode & (SPLICED_SLOTS - 1)];
}

static __always_inline void splice_begins(struct task_struct *task, struct state *state, struct plan *plan)
{
	struct file *file = file_of(task, argument(state, plan->fd));
	__u32 inode = BPF_CORE_READ(file, f_inode, i_ino);

	if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFIFO || *spliced_slot(inode) == inode)
		return;
	*spliced_slot(inode) = inode;
	control.has_spliced = 1;
	struct scratch *s = begin(task, R_ACCESS, state->call);

	if (s) {
		header(s)->args[0] = A_WRITE;
		add_file(s, file);
		send(s, Q_CHANGES);
	}
}

/* Whether this end of a pipe is the one at which its content is copied. */
static __always_inline int is_copied_here(struct file *file, int writing)
{
	__u32 inode = file->f_inode->i_ino;

	if ((file->f_inode->i_mode & S_IFMT) != S_IFIFO)
		return 0;
	return *spliced_slot(inode) == inode ? !writing : writing;
}

static __always_inline void send_piped(struct task_struct *task, struct state *state, struct pt_regs *regs, long length)
{
	int special = control.plans[state->call & (CALLS - 1)].special;

	if (length <= 0 || state->piped >= MAX_PIPED || control.piped_room <= 0 || (special != S_WRITE && special != S_READ))
		return;
	struct scratch *s = begin(task, R_PIPED, state->call);

	if (!s)
		return;
	load_arguments(state, regs, state->call >= COMPAT);
	header(s)->args[0] = special == S_READ;
	add_file(s, file_of(task, state->args[0]));
	add_data(s, state->args[1], length < CHUNK / 2 ? length : CHUNK / 2);
	state->piped += length;
	control.piped_room -= s->used;
	bpf_ringbuf_output(&events, s->bytes, s->used & (2 * CHUNK - 1), BPF_RB_NO_WAKEUP);
}
