/*
 * What a call really acted on, read inside the kernel after links, "..", dirfd and chroot have been resolved.
 * The host joins each detail to the call that follows it. Work done through io_uring has details but no call.
 */
#pragma once
#include "pipes.h"

#define SEEN_SLOTS 4096

/* Who last read and wrote each open file, so that only the first access is recorded. A collision just repeats it. */
struct seen {
	__u64 file, inode;
	__u32 reader, writer;
} seen[SEEN_SLOTS] SEC(".data.seen");

static __always_inline __u64 address_of(const void *pointer)
{
	__u64 address = 0;

	bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	return address;
}

/* As address_of, without a call. The verifier takes whatever comes out of a map for a number. */
static __always_inline __u64 number_of(struct state *state, const void *pointer)
{
	*(const void *volatile *)&state->pointer = pointer;
	return *(volatile __u64 *)&state->pointer;
}

static __always_inline struct seen *seen_slot(__u64 file)
{
	return &seen[(file >> 8) & (SEEN_SLOTS - 1)];
}

static __always_inline struct scratch *begin_detail_of(struct task_struct *task, struct state *state, __u32 detail, __u64 value)
{
	/* What exec opens is described by its own record. */
	if (!state || (state->recording && control.plans[state->call & (CALLS - 1)].special == S_EXEC))
		return 0;
	struct scratch *s = begin(task, R_DETAIL, state->call);

	if (s) {
		header(s)->args[0] = detail;
		header(s)->args[1] = state->recording;
		header(s)->args[2] = value;
	}
	return s;
}

static __always_inline struct scratch *begin_detail(__u32 detail, __u64 value)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return begin_detail_of(task, traced(task), detail, value);
}

static __always_inline int changed(__u32 detail, struct vfsmount *mnt, struct dentry *dentry, __u64 value)
{
	struct scratch *s = begin_detail(detail, value);

	if (s) {
		add_path(s, mnt, dentry);
		send(s, Q_CHANGES);
	}
	return 0;
}

static __always_inline int moved(__u32 detail, const struct path *dir, struct dentry *from, struct dentry *to)
{
	struct scratch *s = begin_detail(detail, 0);

	if (s) {
		add_path(s, dir->mnt, from);
		add_path(s, dir->mnt, to);
		send(s, Q_CHANGES);
	}
	return 0;
}

SEC("fentry/security_file_open")
int BPF_PROG(opened, struct file *file)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct state *state = traced(task);
	struct scratch *s = begin_detail_of(task, state, D_OPEN, 0);

	if (!s)
		return 0;
	seen_slot(number_of(state, file))->file = 0;
	add_hooked_file(s, file);
	send(s, file->f_flags & O_CHANGING ? Q_CHANGES : Q_READS);
	return 0;
}

static __always_inline int accessed(struct file *file, int writing)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct state *state = traced(task);

	if (!state || (state->recording && control.plans[state->call & (CALLS - 1)].special == S_EXEC))
		return 0;
	state->to_pipe = is_copied_here(file, writing);
	__u64 address = number_of(state, file), inode = file->f_inode->i_ino;
	struct seen *slot = seen_slot(address);

	if (slot->file != address || slot->inode != inode)
		*slot = (struct seen){ address, inode };
	__u32 *last = writing ? &slot->writer : &slot->reader;

	if (*last == task->tgid)
		return 0;
	*last = task->tgid;
	if (writing && file->f_inode->i_sb->s_dev == control.root_device)
		bpf_map_delete_elem(&programs, &inode);
	struct scratch *s = begin(task, R_ACCESS, state->call);

	if (s) {
		header(s)->args[0] = writing ? A_WRITE : A_READ;
		add_hooked_file(s, file);
		send(s, writing ? Q_CHANGES : Q_READS);
	}
	return 0;
}

SEC("fentry/security_file_permission")
int BPF_PROG(read_or_written, struct file *file, int mask)
{
	return accessed(file, mask & MAY_WRITE);
}

SEC("fentry/security_mmap_file")
int BPF_PROG(mapped, struct file *file, unsigned long protection, unsigned long flags)
{
	return file ? accessed(file, flags & MAP_SHARED && file->f_mode & FMODE_WRITE) : 0;
}

#define IN_FOLDER(function, detail) \
	SEC("fentry/security_path_" #function) \
	int BPF_PROG(on_##function, const struct path *dir, struct dentry *dentry, __u16 mode) \
	{ \
		return changed(detail, dir->mnt, dentry, mode); \
	}

IN_FOLDER(mkdir, D_MKDIR)
IN_FOLDER(mknod, D_MKNOD)

SEC("fentry/security_path_unlink")
int BPF_PROG(on_unlink, const struct path *dir, struct dentry *dentry)
{
	return changed(D_DELETE, dir->mnt, dentry, 0);
}

SEC("fentry/security_path_rmdir")
int BPF_PROG(on_rmdir, const struct path *dir, struct dentry *dentry)
{
	return changed(D_DELETE, dir->mnt, dentry, 0);
}

SEC("fentry/security_path_symlink")
int BPF_PROG(on_symlink, const struct path *dir, struct dentry *dentry, const char *target)
{
	struct scratch *s = begin_detail(D_SYMLINK, 0);

	if (s) {
		add_path(s, dir->mnt, dentry);
		add_kernel_text(s, target);
		send(s, Q_CHANGES);
	}
	return 0;
}

SEC("fentry/security_path_link")
int BPF_PROG(on_link, struct dentry *from, const struct path *dir, struct dentry *to)
{
	return moved(D_LINK, dir, from, to);
}

SEC("fentry/security_path_rename")
int BPF_PROG(on_rename, const struct path *dir, struct dentry *from, const struct path *new_dir, struct dentry *to)
{
	return moved(D_RENAME, dir, from, to);
}

SEC("fentry/security_path_chmod")
int BPF_PROG(on_chmod, const struct path *path, __u16 mode)
{
	return changed(D_CHMOD, path->mnt, path->dentry, mode | (path->dentry->d_inode->i_mode & S_IFMT));
}

#define ON_PATH(function, detail) \
	SEC("fentry/" #function) \
	int BPF_PROG(on_##function, const struct path *path) \
	{ \
		return changed(detail, path->mnt, path->dentry, 0); \
	}

ON_PATH(security_path_chown, D_CHOWN)
ON_PATH(security_path_truncate, D_TRUNCATE)

SEC("fentry/vfs_utimes")
int BPF_PROG(on_utimes, const struct path *path, void *times)
{
	return changed(D_TIMES, path->mnt, path->dentry, times != 0);
}

/* The host names the functions with which an interpreter looks a user up, and reads /etc/shadow unasked. */
SEC("uprobe")
int looks_up_a_user(struct pt_regs *regs)
{
	return send_mark(R_USER_LOOKUP);
}

SEC("uretprobe")
int has_found_the_user(struct pt_regs *regs)
{
	return send_mark(R_USER_FOUND);
}
