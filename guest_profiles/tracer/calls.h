/* System calls: every one is counted, and those that the host's plan names are recorded with their result. */
#pragma once
#include "sleeps.h"

#define MAX_PIPED (64 << 10) /* for each process */
#define MAX_COMPLAINT 512
#define REBOOT_MAGIC 0xfee1dead
#define REBOOT_CAD_ON 0x89abcdef

static __always_inline void load_arguments(struct state *state, struct pt_regs *regs, int compat)
{
	__u64 *args = state->args;

	if (compat) {
		args[0] = (__u32)regs->bx, args[1] = (__u32)regs->cx, args[2] = (__u32)regs->dx;
		args[3] = (__u32)regs->si, args[4] = (__u32)regs->di, args[5] = (__u32)regs->bp;
	} else {
		args[0] = regs->di, args[1] = regs->si, args[2] = regs->dx;
		args[3] = regs->r10, args[4] = regs->r8, args[5] = regs->r9;
	}
}

/* Two old i386 calls pass their arguments in memory. */
static __always_inline void load_arguments_from(struct state *state, __u32 *address)
{
	for (int i = 0; i < 6; i++) {
		__u32 word = 0;

		bpf_probe_read_user(&word, sizeof(word), address + i);
		state->args[i] = word;
	}
}

static __always_inline __u64 argument(struct state *state, __u64 position)
{
	asm volatile("" : "+r"(position));
	return position < 6 ? state->args[position] : 0;
}

/* Whoever asks, systemd included: the call itself is refused, and the agent tells the host. */
static __always_inline void notice_reboot(struct task_struct *task, struct pt_regs *regs, int compat)
{
	__u32 magic = regs->di, command = regs->dx;

	asm volatile("" : "+r"(magic));
	if (compat)
		magic = regs->bx;
	if (control.armed && !task->cred->euid.val && magic == REBOOT_MAGIC && command && command != REBOOT_CAD_ON)
		ask_agent(WANT_HALT, task->tgid, command);
}

/* `echo >&2` writes to descriptor 1, so what a shell writes to 2 is its own, wherever that leads and if it is closed. */
static __always_inline void send_complaint(struct task_struct *task, struct state *state, struct pt_regs *regs)
{
	load_arguments(state, regs, state->call >= COMPAT);
	struct scratch *s = state->args[0] == 2 ? begin(task, R_COMPLAINT, state->call) : 0;

	if (!s)
		return;
	add_data(s, state->args[1], state->args[2] < MAX_COMPLAINT ? state->args[2] : MAX_COMPLAINT);
	header(s)->args[0] = state->args[2];
	send(s, Q_READS);
}

SEC("tp_btf/sys_enter")
int BPF_PROG(call_begins, struct pt_regs *regs, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	int compat = task->thread_info.status & TS_COMPAT;

	control.pulse++;
	if ((__u32)number >= COMPAT)
		return 0;
	__u32 call = (number + (compat ? COMPAT : 0)) & (CALLS - 1);
	struct plan *plan = &control.plans[call];

	if (plan->special == S_REBOOT)
		notice_reboot(task, regs, compat);
	struct state *state = traced(task);

	if (!state)
		return 0;
	state->counts[call]++;
	state->call = call;
	if (state->is_shell && plan->special == S_WRITE)
		send_complaint(task, state, regs);
	if (!plan->quota)
		return 0;
	load_arguments(state, regs, compat);
	if (plan->special == S_SOCKETCALL) {
		state->call = SOCKETCALLS + (state->args[0] & 31);
		plan = &control.plans[SOCKETCALLS + (state->args[0] & 31)];
		load_arguments_from(state, (void *)state->args[1]);
	} else if (plan->special == S_OLD_MMAP) {
		load_arguments_from(state, (void *)state->args[0]);
	}
	state->recording = plan->quota && (argument(state, plan->filter) & plan->mask) == plan->value;
	if (plan->special >= S_SLEEP && plan->special <= S_SELECT)
		state->recording = cut_sleep(state, plan->special, compat);
	return 0;
}

/* A string argument and, if it is a relative path, the folder that it starts from. */
static __noinline void add_name(struct scratch *s, struct task_struct *task, struct state *state, __u32 text, __u32 dir)
{
	__u8 *first = content(s);

	add_text(s, argument(state, text));
	if (dir == NO_ARG || *first == '/')
		return close_field(s, F_NONE, 0);
	if (dir == CWD_ARG || (int)argument(state, dir) == AT_FDCWD)
		return add_cwd(s, task);
	add_file(s, file_of(task, argument(state, dir)));
}

/* A shell finds that a command is missing by looking along PATH, without ever calling exec. */
static __always_inline int is_in_usr_bin(__u64 path)
{
	__u64 start = 0;

	bpf_probe_read_user(&start, sizeof(start), (void *)path);
	return start == 0x6e69622f7273752fULL; /* "/usr/bin" */
}

/* What goes through a pipe is never in a file. This is extra: past its limits, nothing counts as lost. */
static __always_inline void send_piped(struct task_struct *task, struct state *state, struct pt_regs *regs, long length)
{
	if (length <= 0 || state->piped >= MAX_PIPED || control.piped_room <= 0 ||
	    control.plans[state->call & (CALLS - 1)].special != S_WRITE)
		return;
	struct scratch *s = begin(task, R_PIPED, state->call);

	if (!s)
		return;
	load_arguments(state, regs, state->call >= COMPAT);
	add_file(s, file_of(task, state->args[0]));
	add_data(s, state->args[1], length < CHUNK / 2 ? length : CHUNK / 2);
	state->piped += s->used;
	control.piped_room -= s->used;
	bpf_ringbuf_output(&events, s->bytes, s->used & (2 * CHUNK - 1), BPF_RB_NO_WAKEUP);
}

SEC("tp_btf/sys_exit")
int BPF_PROG(call_ends, struct pt_regs *regs, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct state *state = traced(task);

	if (state && state->to_pipe) {
		state->to_pipe = 0;
		send_piped(task, state, regs, result);
	}
	if (!state || !state->recording)
		return 0;
	state->recording = 0;
	restore_sleep(state, result);
	struct plan *plan = &control.plans[state->call & (CALLS - 1)];

	if (plan->special == S_EXEC && !result)
		return 0;
	if (plan->special == S_LOOKUP && (result != -ENOENT || !is_in_usr_bin(argument(state, plan->text[0]))))
		return 0;
	struct scratch *s = begin(task, R_CALL, state->call);

	if (!s)
		return 0;
	header(s)->result = result;
	__builtin_memcpy(header(s)->args, state->args, sizeof(state->args));
	if (plan->text[0] != NO_ARG)
		add_name(s, task, state, plan->text[0], plan->dir[0]);
	if (plan->text[1] != NO_ARG)
		add_name(s, task, state, plan->text[1], plan->dir[1]);
	if (plan->fd != NO_ARG)
		add_file(s, file_of(task, argument(state, plan->fd)));
	if (plan->data != NO_ARG) {
		__u32 length = plan->length == NO_ARG ? plan->fixed_length : argument(state, plan->length);

		add_data(s, argument(state, plan->data), length < 256 ? length : 256);
	}
	send(s, plan->quota);
	if (plan->special == S_MEMFD && result >= 0)
		ask_agent(WANT_MEMFD, task->pid, result);
	return 0;
}
