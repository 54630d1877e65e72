/* The tracer's maps, and how a record is put together and sent. */
#pragma once
#include "kernel.h"
#include "record.h"

#define CHUNK 0x8000
#define MAX_PATH 4096
#define MAX_DEPTH 256
#define USUAL_DEPTH 12
/* It keeps the usual path in one piece: an emulator pays for each jump to another page. */
#define seldom(condition) __builtin_expect(!!(condition), 0)

/* A task with no state is one of the guest's own daemons. HIDDEN ones work for the host. A PENDING one is a
 * child of systemd or the agent on its way to exec: it is not traced, but the run waits for it. */
enum role { ROLE_HIDDEN = 1, ROLE_PENDING, ROLE_WATCHED, ROLE_STARTED };

/* Whose memory is copied: the run's own programs with their forks, and interpreters. */
enum dump { DUMP_INTERPRETER = 1, DUMP_PROGRAM, DUMP_FORK };

struct state {
	__u32 role, command;
	__u32 call, recording;
	__u64 args[6];
	__u64 last_send;
	const void *pointer; /* for number_of */
	__u64 rewritten; /* the address of a time that the tracer has changed from `asked` to `given` */
	__u32 asked, given;
	__u32 is_timed, is_waiting, reads_clock;
	__u32 dump, to_pipe, piped;
	__u32 is_shell;
	__u32 counts[CALLS];
};

struct scratch {
	__u32 used, unused;
	__u8 bytes[2 * CHUNK + 8];
};

struct control control;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_BYTES);
} events SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, REQUEST_RING_BYTES);
} requests SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct state);
} states SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, MAX_CPUS);
	__type(key, __u32);
	__type(value, struct scratch);
} scratches SEC(".maps");

/* The kind of each of the profile's background programs, interpreters and shells, by inode. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, __u64);
	__type(value, __u8);
} programs SEC(".maps");

static __always_inline void lose(void)
{
	__sync_fetch_and_add(&control.lost, 1);
}

static __always_inline struct state *traced(struct task_struct *task)
{
	struct state *state = bpf_task_storage_get(&states, task, 0, 0);

	return state && state->role > ROLE_PENDING ? state : 0;
}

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

static __always_inline __u64 argument(struct state *state, __u64 position)
{
	asm volatile("" : "+r"(position));
	return position < 6 ? state->args[position] : 0;
}

static __always_inline void ask_agent(__u32 kind, __u32 pid, __u64 value)
{
	struct request request = { kind, pid, value };

	if (bpf_ringbuf_output(&requests, &request, sizeof(request), BPF_RB_FORCE_WAKEUP))
		lose();
}

static __always_inline struct record *header(struct scratch *s)
{
	return (struct record *)s->bytes;
}

static __always_inline struct scratch *begin(struct task_struct *task, __u16 kind, __u16 call)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct scratch *s = bpf_map_lookup_elem(&scratches, &cpu);

	if (!s) {
		lose();
		return 0;
	}
	*header(s) = (struct record){ kind, call, task->tgid, task->pid, task->cred->euid.val, bpf_ktime_get_ns() };
	s->used = sizeof(struct record);
	return s;
}

static __always_inline void send(struct scratch *s, __u32 quota)
{
	__u32 size = s->used & (2 * CHUNK - 1);

	asm volatile("" : "+r"(quota));
	if (quota >= QUOTAS)
		return;
	if (seldom(control.room[quota] < size || bpf_ringbuf_output(&events, s->bytes, size, BPF_RB_NO_WAKEUP)))
		lose();
	else
		control.room[quota] -= size;
	if (seldom(control.is_dozing)) {
		control.is_dozing = 0;
		ask_agent(WANT_DRAIN, 0, 0);
	}
}

/* Where the next field's content goes. The mask is for the verifier: no record's fields start past CHUNK. */
static __always_inline __u8 *content(struct scratch *s)
{
	return s->bytes + (s->used & (CHUNK - 1)) + 4;
}

static __always_inline void close_field(struct scratch *s, __u16 tag, __u32 length)
{
	*(__u32 *)(content(s) - 4) = tag | length << 16;
	s->used += 4 + length;
}

static __always_inline void add_text(struct scratch *s, __u64 user_address)
{
	long length = bpf_probe_read_user_str(content(s), MAX_PATH, (void *)user_address);

	close_field(s, F_TEXT, length > 0 ? length - 1 : 0);
}

static __always_inline void add_kernel_text(struct scratch *s, const void *address)
{
	long length = bpf_probe_read_kernel_str(content(s), MAX_PATH, address);

	close_field(s, F_TEXT, length > 0 ? length - 1 : 0);
}

static __always_inline long add_data(struct scratch *s, __u64 user_address, __u64 length)
{
	if (length > CHUNK)
		length = CHUNK;
	asm volatile("" : "+r"(length));
	long error = length > CHUNK ? -1 : bpf_probe_read_user(content(s), length, (void *)user_address);

	close_field(s, F_DATA, error ? 0 : length);
	return error;
}

struct walk {
	struct scratch *s;
	struct dentry *dentry, *top;
	struct mount *mount;
	__u32 length, done;
};

/* On the root file system mounts are ignored, so that neither chroot nor a bind mount can disguise a path. */
static __always_inline void enter_mount(struct walk *walk, struct vfsmount *mnt)
{
	walk->top = 0;
	if (!mnt || BPF_CORE_READ(mnt, mnt_sb, s_dev) == control.root_device)
		return;
	walk->mount = (void *)mnt - bpf_core_field_offset(struct mount, mnt);
	walk->top = BPF_CORE_READ(mnt, mnt_root);
}

static long climb(__u32 depth, struct walk *walk)
{
	struct dentry *dentry = walk->dentry;

	if (walk->done)
		return 1;
	if (dentry == walk->top) {
		struct mount *mount = walk->mount, *parent = BPF_CORE_READ(mount, mnt_parent);

		walk->done = parent == mount;
		walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		enter_mount(walk, (void *)parent + bpf_core_field_offset(struct mount, mnt));
		return 0;
	}
	walk->dentry = BPF_CORE_READ(dentry, d_parent);
	walk->done = walk->dentry == dentry;
	if (walk->done && depth)
		return 1;
	/* Past the length limit, each name overwrites the last, so that the top folder is still known. */
	__u32 at = walk->length < MAX_PATH ? walk->length : MAX_PATH;

	asm volatile("" : "+r"(at));
	long size = bpf_probe_read_kernel_str(content(walk->s) + (at & 0x1fff), 256, BPF_CORE_READ(dentry, d_name.name));

	walk->length = at + (size > 0 ? size : 0);
	return 0;
}

/* A path is its names from the leaf upwards, each ended by NUL. One that is too deep ends with an empty name. */
static __noinline void add_path(struct scratch *s, struct vfsmount *mnt, struct dentry *dentry)
{
	struct walk walk = { .s = s, .dentry = dentry };

	enter_mount(&walk, mnt);
	bpf_loop(MAX_DEPTH, climb, &walk, 0);
	if (!walk.done)
		content(s)[walk.length++ & 0x1fff] = 0;
	close_field(s, F_PATH, walk.length);
}

static __noinline void add_socket(struct scratch *s, struct sock *sk)
{
	struct socket_facts *facts = (void *)content(s);

	*facts = (struct socket_facts){
		BPF_CORE_READ(sk, __sk_common.skc_family), BPF_CORE_READ(sk, sk_type), BPF_CORE_READ(sk, sk_protocol),
		BPF_CORE_READ(sk, __sk_common.skc_num), __builtin_bswap16(BPF_CORE_READ(sk, __sk_common.skc_dport)),
	};
	if (facts->family == AF_INET6)
		bpf_core_read(facts->remote, 16, &sk->__sk_common.skc_v6_daddr);
	else
		bpf_core_read(facts->remote, 4, &sk->__sk_common.skc_daddr);
	close_field(s, F_SOCKET, sizeof(*facts));
}

/* Adds one of: F_NONE; F_SOCKET; or F_FILE followed by F_PATH. */
static __noinline void add_file(struct scratch *s, struct file *file)
{
	if (!file)
		return close_field(s, F_NONE, 0);
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u16 mode = BPF_CORE_READ(inode, i_mode);
	struct socket *socket = BPF_CORE_READ(file, private_data);

	if ((mode & S_IFMT) == S_IFSOCK && socket)
		return add_socket(s, BPF_CORE_READ(socket, sk));
	struct file_facts *facts = (void *)content(s);

	*facts = (struct file_facts){
		BPF_CORE_READ(inode, i_ino), BPF_CORE_READ(inode, i_sb, s_dev), BPF_CORE_READ(file, f_flags),
		mode, BPF_CORE_READ(inode, i_nlink), !!(BPF_CORE_READ(file, f_mode) & FMODE_CREATED),
	};
	close_field(s, F_FILE, sizeof(*facts));
	add_path(s, BPF_CORE_READ(file, f_path.mnt), BPF_CORE_READ(file, f_path.dentry));
}

/* Whether it could add the path of a file on the root file system, at a usual depth. */
static __always_inline int add_usual_path(struct scratch *s, struct dentry *dentry)
{
	__u32 length = 0;

#pragma nounroll
	for (int depth = 0; depth < USUAL_DEPTH; depth++) {
		struct dentry *parent = dentry->d_parent;

		if (parent == dentry) {
			if (depth)
				close_field(s, F_PATH, length);
			return depth;
		}
		long size = bpf_probe_read_kernel_str(content(s) + (length & 0xfff), 256, dentry->d_name.name);

		length += size > 0 ? size : 0;
		dentry = parent;
	}
	return 0;
}

/* As add_file, for a hook's own argument. The verifier knows its type, so reading it takes no call for each field. */
static __always_inline void add_hooked_file(struct scratch *s, struct file *file)
{
	struct inode *inode = file->f_inode;
	struct vfsmount *mnt = file->f_path.mnt;

	if (seldom((inode->i_mode & S_IFMT) == S_IFSOCK))
		return add_file(s, file);
	*(struct file_facts *)content(s) = (struct file_facts){
		inode->i_ino, inode->i_sb->s_dev, file->f_flags, inode->i_mode, inode->i_nlink, !!(file->f_mode & FMODE_CREATED),
	};
	close_field(s, F_FILE, sizeof(struct file_facts));
	if (seldom(mnt->mnt_sb->s_dev != control.root_device || !add_usual_path(s, file->f_path.dentry)))
		add_path(s, mnt, file->f_path.dentry);
}

static __always_inline struct file *file_of(struct task_struct *task, __u32 fd)
{
	struct fdtable *table = task->files->fdt;
	struct file *file = 0;

	if (fd < table->max_fds)
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
	return file;
}

static __always_inline void add_cwd(struct scratch *s, struct task_struct *task)
{
	add_path(s, task->fs->pwd.mnt, task->fs->pwd.dentry);
}

/* A record that says no more than its kind. */
static __always_inline int send_mark(__u16 kind)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scratch *s = traced(task) ? begin(task, kind, 0) : 0;

	if (s)
		send(s, Q_PROCESSES);
	return 0;
}
