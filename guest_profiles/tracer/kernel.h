/* The few kernel structures that the tracer reads. libbpf finds their true layout in the guest's BTF. */
#pragma once
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
typedef struct { int counter; } atomic_t;
typedef struct { __u32 val; } kuid_t;
struct pt_regs { unsigned long r10, r9, r8, bp, ax, bx, cx, dx, si, di, orig_ax; };
struct thread_info { __u32 status; };
struct qstr { const unsigned char *name; };
struct super_block { __u32 s_dev; unsigned long s_magic; };
struct timespec64 { __s64 tv_sec; };
struct inode {
	unsigned short i_mode;
	unsigned int i_nlink;
	unsigned long i_ino;
	__u32 i_rdev;
	struct super_block *i_sb;
	struct timespec64 i_ctime;
};
struct inode___since_6_11 { __s64 i_ctime_sec; };
struct dentry { struct dentry *d_parent; struct qstr d_name; struct inode *d_inode; struct super_block *d_sb; };
struct vfsmount { struct dentry *mnt_root; struct super_block *mnt_sb; };
struct mount { struct mount *mnt_parent; struct dentry *mnt_mountpoint; struct vfsmount mnt; };
struct path { struct vfsmount *mnt; struct dentry *dentry; };
struct file { struct path f_path; struct inode *f_inode; unsigned int f_flags, f_mode; void *private_data; };
struct fdtable { unsigned int max_fds; struct file **fd; };
struct files_struct { struct fdtable *fdt; };
struct fs_struct { struct path pwd; };
struct mm_struct { unsigned long arg_start, arg_end, env_start, env_end; void *pgd; };
struct signal_struct { atomic_t live; };
struct cred { kuid_t euid; };
struct upid { int nr; };
struct pid { struct upid numbers[1]; };
struct sched_entity { __u64 sum_exec_runtime; };
struct task_struct {
	struct sched_entity se;
	struct thread_info thread_info;
	int pid, tgid, exit_code;
	unsigned int ptrace;
	char comm[16];
	struct task_struct *real_parent;
	const struct cred *cred;
	struct mm_struct *mm;
	struct fs_struct *fs;
	struct files_struct *files;
	struct signal_struct *signal;
};
struct proc_inode { struct pid *pid; struct inode vfs_inode; };
struct linux_binprm { struct file *file; const char *filename; };
struct in6_addr { __u8 bytes[16]; };
struct sock_common { __u32 skc_daddr; __u16 skc_dport, skc_num; unsigned short skc_family; struct in6_addr skc_v6_daddr; };
struct sock { struct sock_common __sk_common; __u16 sk_type, sk_protocol; };
struct socket { struct sock *sk; };
struct msghdr { void *msg_name; int msg_namelen; };
#pragma clang attribute pop

#define EPERM 1
#define ENOENT 2
#define AT_FDCWD -100
#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define S_IFCHR 0020000
#define S_IFIFO 0010000
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define IPPROTO_UDP 17
#define O_CHANGING 01103 /* O_WRONLY | O_RDWR | O_CREAT | O_TRUNC */
#define MAY_WRITE 2
#define PROT_WRITE 2
#define PROT_EXEC 4
#define MAP_SHARED 1
#define FMODE_WRITE 2
#define FMODE_CREATED 0x100000
#define TS_COMPAT 2
#define CLONE_VM 0x100
#define CLONE_THREAD 0x10000
#define CAP_SYS_BOOT 22
#define PTRACE_MODE_ATTACH 2
#define PROC_SUPER_MAGIC 0x9fa0
#define SYSFS_MAGIC 0x62656572
#define NANOSECONDS 1000000000ULL
