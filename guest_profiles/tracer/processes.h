/* Which tasks belong to the run, and their fork, exec and exit. */
#pragma once
#include "emit.h"

#define MAX_ARGV_CHUNKS 256 /* more than the kernel accepts */

static __always_inline struct state *adopt(struct task_struct *task, __u32 role, __u32 command)
{
	struct state *state = bpf_task_storage_get(&states, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!state) {
		lose();
		return 0;
	}
	if (role == ROLE_PENDING || (role == ROLE_STARTED && state->role != ROLE_STARTED))
		__sync_fetch_and_add(&control.live, 1);
	state->role = role;
	state->command = command;
	return state;
}

/* Not sched_process_fork, which misses io_uring's worker threads. */
SEC("tp_btf/task_newtask")
int BPF_PROG(task_made, struct task_struct *child, unsigned long flags)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct state *state = bpf_task_storage_get(&states, task, 0, 0);

	if (state ? state->role == ROLE_HIDDEN : task->tgid == control.agent && control.spawn_hidden) {
		adopt(child, ROLE_HIDDEN, 0);
		return 0;
	}
	int starts_programs = task->tgid == 1 || task->tgid == control.agent;

	if (!state && starts_programs && control.armed && !control.closing && !(flags & CLONE_THREAD))
		adopt(child, ROLE_PENDING, control.command);
	struct state *born = state && state->role != ROLE_PENDING ? adopt(child, ROLE_STARTED, state->command) : 0;

	if (!born)
		return 0;
	born->is_shell = state->is_shell;
	if (flags & CLONE_THREAD)
		born->dump = state->dump;
	else if (!(flags & CLONE_VM) && state->dump >= DUMP_PROGRAM)
		born->dump = DUMP_FORK;
	struct scratch *s = begin(task, R_FORK, 0);

	if (s) {
		header(s)->args[0] = child->tgid;
		header(s)->args[1] = child->pid;
		header(s)->args[2] = flags;
		send(s, Q_PROCESSES);
	}
	return 0;
}

struct span {
	__u64 start, end;
};

static long send_argv_chunk(__u32 index, struct span *span)
{
	__u64 start = span->start + (__u64)index * CHUNK;

	if (start >= span->end)
		return 1;
	struct scratch *s = begin(bpf_get_current_task_btf(), R_ARGV, 0);

	if (!s)
		return 1;
	if (add_data(s, start, span->end - start))
		lose();
	send(s, Q_PROCESSES);
	return 0;
}

static __always_inline int program_kind(struct file *file)
{
	__u64 inode = file->f_inode->i_ino;
	__u8 *kind = bpf_map_lookup_elem(&programs, &inode);

	return kind && file->f_inode->i_sb->s_dev == control.root_device ? *kind : 0;
}

static __always_inline void one_less_alive(void)
{
	__sync_fetch_and_add(&control.live, -1);
	if (control.live <= 0)
		ask_agent(WANT_IDLE, 0, 0);
}

static __always_inline int stop_waiting_for(struct task_struct *task)
{
	struct state *state = bpf_task_storage_get(&states, task, 0, 0);

	return state && state->role == ROLE_PENDING && !bpf_task_storage_delete(&states, task);
}

static __always_inline __s64 changed_at(struct inode *inode)
{
	struct inode___since_6_11 *newer = (void *)inode;

	return bpf_core_field_exists(newer->i_ctime_sec) ? newer->i_ctime_sec : inode->i_ctime.tv_sec;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(program_started, struct task_struct *task, int old_pid, struct linux_binprm *bprm)
{
	struct state *state = bpf_task_storage_get(&states, task, 0, 0);
	__u32 command = state ? state->command : control.command;
	int was_pending = stop_waiting_for(task);

	if (was_pending)
		state = 0;
	int by_agent = task->real_parent->tgid == control.agent, adopted = !state;

	if (!state && control.armed && !control.closing && (by_agent || program_kind(bprm->file) != P_BACKGROUND))
		state = adopt(task, ROLE_STARTED, command);
	if (was_pending)
		one_less_alive();
	if (!state || state->role == ROLE_HIDDEN)
		return 0;
	int kind = program_kind(bprm->file);

	state->is_shell = kind == P_SHELL;
	if (changed_at(bprm->file->f_inode) >= control.began)
		state->dump = DUMP_PROGRAM;
	else
		state->dump = kind == P_INTERPRETER || kind == P_SHELL ? DUMP_INTERPRETER : 0;
	state->piped = 0;
	struct span argv = { task->mm->arg_start, task->mm->arg_end };

	bpf_loop(MAX_ARGV_CHUNKS, send_argv_chunk, &argv, 0);
	struct scratch *s = begin(task, R_EXEC, state->call);

	if (!s)
		return 0;
	header(s)->args[0] = by_agent ? 0 : task->real_parent->tgid;
	header(s)->args[1] = state->command;
	header(s)->args[2] = adopted;
	add_file(s, bprm->file);
	add_kernel_text(s, bprm->filename);
	add_kernel_text(s, task->real_parent->comm);
	add_cwd(s, task);
	for (int fd = 0; fd < 3; fd++)
		add_file(s, file_of(task, fd));
	add_data(s, task->mm->env_start, task->mm->env_end - task->mm->env_start);
	send(s, Q_PROCESSES);
	if (!bprm->file->f_inode->i_nlink)
		ask_agent(WANT_MEMFD_CONTENT, task->tgid, 0);
	return 0;
}

struct tally {
	struct scratch *s;
	struct state *state;
	__u32 length;
};

static long add_counts(__u32 block, struct tally *tally)
{
	__u32 first = (block & 63) * 16, *counts = &tally->state->counts[first], any = 0;

	for (int i = 0; i < 16; i++)
		any |= counts[i];
	if (any) {
		__u32 *out = (void *)content(tally->s) + (tally->length & 0x1fff);

		out[0] = first;
		for (int i = 0; i < 16; i++)
			out[i + 1] = counts[i];
		tally->length += 17 * sizeof(*out);
	}
	return 0;
}

/* Later than sched_process_exit: by now the task's files are closed, so their content is on its way. */
SEC("fentry/cgroup_exit")
int BPF_PROG(task_ended, struct task_struct *task)
{
	struct state *state = traced(task);

	if (!state) {
		if (stop_waiting_for(task))
			one_less_alive();
		return 0;
	}
	struct scratch *s = begin(task, R_EXIT, 0);

	if (s) {
		struct tally tally = { s, state, 0 };

		header(s)->result = task->exit_code;
		header(s)->args[0] = !task->signal->live.counter;
		header(s)->args[1] = control.closing;
		header(s)->args[2] = task->se.sum_exec_runtime;
		bpf_loop(CALLS / 16, add_counts, &tally, 0);
		close_field(s, F_DATA, tally.length);
		send(s, Q_PROCESSES);
	}
	if (state->role == ROLE_STARTED)
		one_less_alive();
	return 0;
}
