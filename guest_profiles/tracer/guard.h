/* Refusing, and recording, attempts on the agent, its port and its BPF objects. */
#pragma once
#include "files.h"
#include "processes.h"

static __always_inline int is_agent(struct task_struct *task)
{
	return task->tgid == control.agent;
}

static __always_inline int aimed_at_agent(struct task_struct *target)
{
	return is_agent(target) && !is_agent(bpf_get_current_task_btf());
}

/* A newer kernel must see that a result is 0 or an error. It cannot, once the compiler has made the choice a sum. */
static __always_inline int error_if(int condition, int error)
{
	if (!condition)
		return 0;
	asm volatile("");
	return -error;
}

static __always_inline int refuse(__u32 tamper, __u64 value)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct state *state = traced(task);
	struct scratch *s = state ? begin(task, R_TAMPER, state->call) : 0;

	if (s) {
		header(s)->args[0] = tamper;
		header(s)->args[1] = value;
		send(s, Q_CONTROL);
	}
	return -EPERM;
}

SEC("lsm/task_kill")
int BPF_PROG(guard_signals, struct task_struct *target, void *info, int signal)
{
	return signal && aimed_at_agent(target) ? refuse(T_SIGNAL, signal) : 0;
}

SEC("lsm/ptrace_access_check")
int BPF_PROG(guard_ptrace, struct task_struct *target, unsigned int mode)
{
	if (aimed_at_agent(target))
		/* ps and lsof ask to read every process. That is refused too, but is no attack. */
		return mode & PTRACE_MODE_ATTACH ? refuse(T_PTRACE, 0) : -EPERM;
	/* A daemon that the sample can write into acts for the sample from now on. */
	struct state *state = traced(bpf_get_current_task_btf());

	if (state && mode & PTRACE_MODE_ATTACH && !bpf_task_storage_get(&states, target, 0, 0))
		adopt(target, ROLE_WATCHED, state->command);
	return 0;
}

SEC("lsm/task_setscheduler")
int BPF_PROG(guard_scheduler, struct task_struct *target)
{
	return aimed_at_agent(target) ? refuse(T_SCHEDULE, 0) : 0;
}

SEC("lsm/task_setrlimit")
int BPF_PROG(guard_limits, struct task_struct *target)
{
	return aimed_at_agent(target) ? refuse(T_SCHEDULE, 0) : 0;
}

static __always_inline int is_named(struct file *file, const char *wanted, int size)
{
	char name[16] = {};

	bpf_probe_read_kernel_str(name, sizeof(name), file->f_path.dentry->d_name.name);
	for (int i = 0; i < size; i++)
		if (name[i] != wanted[i])
			return 0;
	return 1;
}

#define IS_NAMED(file, name) is_named(file, name, sizeof(name))

SEC("lsm/file_open")
int BPF_PROG(guard_files, struct file *file)
{
	struct inode *inode = file->f_inode;
	unsigned long magic = inode->i_sb->s_magic;

	if (!control.armed || is_agent(bpf_get_current_task_btf()))
		return 0;
	if ((inode->i_mode & S_IFMT) == S_IFCHR && inode->i_rdev == control.port_device)
		return refuse(T_PORT, 0);
	/* Unbinding or removing the port's device would cut the stream. */
	if (magic == SYSFS_MAGIC && file->f_mode & FMODE_WRITE && (IS_NAMED(file, "unbind") || IS_NAMED(file, "remove")))
		return refuse(T_PORT, 1);
	if (magic != PROC_SUPER_MAGIC)
		return 0;
	/* This one reboots and kills with no system call that could be refused. The failed open is recorded. */
	if (IS_NAMED(file, "sysrq-trigger"))
		return -EPERM;
	struct proc_inode *entry = (void *)address_of(inode) - bpf_core_field_offset(struct proc_inode, vfs_inode);
	struct pid *pid = BPF_CORE_READ(entry, pid);

	/* To ps and pkill, the agent looks like a process that has just exited. */
	return error_if(pid && BPF_CORE_READ(pid, numbers[0].nr) == control.agent, ENOENT);
}

SEC("lsm/bpf")
int BPF_PROG(guard_bpf, int command, union bpf_attr *attributes)
{
	if (is_agent(bpf_get_current_task_btf()))
		return 0;
	if (command == BPF_PROG_GET_FD_BY_ID || command == BPF_MAP_GET_FD_BY_ID || command == BPF_LINK_GET_FD_BY_ID)
		return refuse(T_BPF, command);
	if (command != BPF_PROG_LOAD)
		return 0;
	/* A tracing program of the sample's own could signal the agent or rewrite its memory. */
	__u32 type = attributes->prog_type;
	__u64 tracing = 1ULL << BPF_PROG_TYPE_KPROBE | 1ULL << BPF_PROG_TYPE_TRACEPOINT | 1ULL << BPF_PROG_TYPE_PERF_EVENT |
			1ULL << BPF_PROG_TYPE_RAW_TRACEPOINT | 1ULL << BPF_PROG_TYPE_RAW_TRACEPOINT_WRITABLE |
			1ULL << BPF_PROG_TYPE_TRACING | 1ULL << BPF_PROG_TYPE_LSM | 1ULL << BPF_PROG_TYPE_SYSCALL;

	return error_if(tracing >> (type & 63) & 1, EPERM);
}

SEC("lsm/capable")
int BPF_PROG(guard_reboot, const struct cred *cred, void *namespace, int capability)
{
	return error_if(control.armed && capability == CAP_SYS_BOOT, EPERM);
}
