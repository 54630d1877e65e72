/* System calls: every one is counted, and those that the host's plan names are recorded with their result. */
#pragma once
#include "pipes.h"
#include "waits.h"

#define MAX_COMPLAINT 512
#define REBOOT_MAGIC 0xfee1dead
#define REBOOT_CAD_ON 0x89abcdef

/* Two old i386 calls pass their arguments in memory. */
static __always_inline void load_arguments_from(struct state *state, __u32 *address)
{
	for (int i = 0; i < 6; i++) {
		__u32 word = 0;

		bpf_probe_read_user(&word, sizeof(word), address + i);
		state->args[i] = word;
	}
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

	if (seldom(plan->special == S_REBOOT))
		notice_reboot(task, regs, compat);
	struct state *state = traced(task);

	if (!state)
		return 0;
	state->counts[call]++;
	state->call = call;
	if (!plan->quota && !plan->special)
		return 0;
	if (seldom(state->is_shell && plan->special == S_WRITE))
		send_complaint(task, state, regs);
	int is_timed = plan->special >= S_CLOCK && control.trigger_flags & CUT_SLEEPS;

	if (!plan->quota && !is_timed && plan->special != S_SPLICE)
		return 0;
	load_arguments(state, regs, compat);
	if (seldom(is_timed))
		wait_begins(task, state, plan, compat);
	else if (seldom(plan->special == S_SPLICE))
		splice_begins(task, state, plan);
	if (seldom(plan->special == S_SOCKETCALL)) {
		state->call = SOCKETCALLS + (state->args[0] & 31);
		plan = &control.plans[SOCKETCALLS + (state->args[0] & 31)];
		load_arguments_from(state, (void *)state->args[1]);
	} else if (seldom(plan->special == S_OLD_MMAP)) {
		load_arguments_from(state, (void *)state->args[0]);
	}
	__u16 chosen = argument(state, plan->filter) & plan->mask;

	state->recording = plan->quota && (chosen == plan->values[0] || chosen == plan->values[1]);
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

static __always_inline struct sock *socket_of(struct task_struct *task, __u32 fd)
{
	struct file *file = file_of(task, fd);
	struct socket *socket = BPF_CORE_READ(file, private_data);

	return BPF_CORE_READ(socket, sk);
}

/* A port that has just been opened, for the host to probe. */
static __always_inline void notice_listening(struct task_struct *task, struct state *state)
{
	struct sock *sk = socket_of(task, state->args[0]);
	__u16 family = BPF_CORE_READ(sk, __sk_common.skc_family);

	if (!(control.trigger_flags & TELL_OF_PORTS) || (family != AF_INET && family != AF_INET6))
		return;
	control.network_at = bpf_ktime_get_ns();
	ask_agent(WANT_PROBE, task->tgid, BPF_CORE_READ(sk, sk_protocol) << 16 | BPF_CORE_READ(sk, __sk_common.skc_num));
}

/* A client binds too, but to port 0, and a stream's server goes on to listen. */
static __always_inline int opens_a_port(struct task_struct *task, struct state *state, struct plan *plan)
{
	struct sock *sk = socket_of(task, state->args[0]);
	__u16 port = 0;

	if (plan->data == NO_ARG)
		return 1;
	bpf_probe_read_user(&port, sizeof(port), (void *)state->args[1] + 2);
	return port && BPF_CORE_READ(sk, sk_protocol) == IPPROTO_UDP;
}

/* Most calls leave nothing to do, which shows without looking their task up. A debugger can change a call's number. */
static __always_inline int ends_unrecorded(struct task_struct *task, struct pt_regs *regs)
{
	__u32 number = regs->orig_ax;

	if (number >= COMPAT || task->ptrace)
		return 0;
	struct plan *plan = &control.plans[(number + (task->thread_info.status & TS_COMPAT ? COMPAT : 0)) & (CALLS - 1)];

	return !plan->quota && (!plan->special || (plan->special == S_READ && !control.has_spliced));
}

SEC("tp_btf/sys_exit")
int BPF_PROG(call_ends, struct pt_regs *regs, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (ends_unrecorded(task, regs))
		return 0;
	struct state *state = traced(task);

	if (seldom(state && state->to_pipe)) {
		state->to_pipe = 0;
		send_piped(task, state, regs, result);
	}
	if (seldom(state && state->is_timed))
		wait_ends(task, state, result);
	if (!state || !state->recording)
		return 0;
	state->recording = 0;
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
	if (seldom(plan->special == S_MEMFD && result >= 0))
		ask_agent(WANT_MEMFD, task->pid, result);
	if (seldom(plan->special == S_LISTEN) && !result && opens_a_port(task, state, plan))
		notice_listening(task, state);
	return 0;
}
