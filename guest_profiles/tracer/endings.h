/* How a process comes to its end: by an error that nothing caught, or still waiting when the run is over. */
#pragma once
#include "calls.h"

/* The host names the interpreters' functions that these two are attached to. */
SEC("uprobe")
int error_if_called(struct pt_regs *regs)
{
	return send_mark(R_UNCAUGHT);
}

SEC("uretprobe")
int error_if_zero(struct pt_regs *regs)
{
	return (int)regs->ax ? 0 : send_mark(R_UNCAUGHT);
}

/* The call that a thread was in when the run was ended. Three arguments may point at a time limit, so each is read. */
SEC("fentry/acct_collect")
int BPF_PROG(ended_by_us)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct state *state = traced(task);
	struct scratch *s = state && control.closing ? begin(task, R_WAITING, state->call) : 0;

	if (!s)
		return 0;
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);

	load_arguments(state, regs, state->call >= COMPAT);
	header(s)->result = regs->orig_ax; /* negative if it was in no call */
	__builtin_memcpy(header(s)->args, state->args, sizeof(state->args));
	for (int position = 2; position <= 4; position++)
		add_data(s, state->args[position], sizeof(__u32));
	send(s, Q_PROCESSES);
	return 0;
}
