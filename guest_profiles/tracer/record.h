/* What the tracer, the agent and the host agree on. The host's side is blastcell/model/linux/trace.py. */
#pragma once
#include <linux/types.h>

#define CALLS 1024      /* x86-64 numbers, then i386 numbers from COMPAT */
#define COMPAT 512
#define SOCKETCALLS 992 /* i386 socketcall(2), one number for each of its sub-calls */
#define NO_ARG 7
#define CWD_ARG 6
#define MAX_CPUS 8
#define RING_BYTES (16 << 20)
#define MEMORY_RING_BYTES (32 << 20)
#define REQUEST_RING_BYTES (256 << 10)
#define MAX_WAITS 1024
#define LONG_WAIT 3 /* seconds */
#define SPLICED_SLOTS 256

enum kind {
	R_CALL = 1, R_DETAIL, R_FORK, R_ARGV, R_EXEC, R_EXIT, R_ACCESS, R_TAMPER, R_PIPED, R_MEMORY, R_COMPLAINT, R_UNCAUGHT,
	R_WAITING, R_CUT, R_USER_LOOKUP, R_USER_FOUND,
};
enum tag { F_TEXT = 1, F_DATA, F_PATH, F_FILE, F_SOCKET, F_NONE };
enum detail {
	D_OPEN = 1, D_DELETE, D_MKDIR, D_MKNOD, D_SYMLINK, D_LINK, D_RENAME, D_CHMOD, D_CHOWN, D_TRUNCATE, D_TIMES,
	D_XATTR, D_CONNECT, D_BIND, D_SOCKET,
};
enum access { A_READ = 1, A_WRITE, A_SEND };
enum tamper { T_SIGNAL = 1, T_PTRACE, T_PORT, T_BPF, T_SCHEDULE };
/* Each class of record has its own share of the stream, so that a flood of one cannot crowd out another. */
enum quota { Q_NONE, Q_READS, Q_CHANGES, Q_NETWORK, Q_CONTROL, Q_PROCESSES, QUOTAS };
enum special {
	S_NONE, S_SOCKETCALL, S_OLD_MMAP, S_EXEC, S_MEMFD, S_REBOOT, S_WRITE, S_LOOKUP, S_READ, S_SPLICE, S_LISTEN,
	/* From here on, calls that take or give a time. */
	S_CLOCK, S_SLEEP, S_CLOCK_SLEEP, S_SELECT, S_MILLISECONDS, S_TIMESPEC, S_FUTEX, S_ALARM, S_ITIMER, S_TIMER,
};
enum trigger_flags { CUT_SLEEPS = 1, CUT_WAITS = 2, TELL_OF_PORTS = 4 };
enum wait_kind { W_SLEEP = 1, W_WAIT, W_TIMER };
enum program { P_BACKGROUND = 'b', P_INTERPRETER = 'i', P_SHELL = 's' };
enum request_kind { WANT_IDLE = 1, WANT_MEMFD, WANT_MEMFD_CONTENT, WANT_HALT, WANT_DRAIN, WANT_PROBE };

/* Followed by fields: a 16-bit tag, a 16-bit length, and that many bytes. */
struct record {
	__u16 kind, call;
	__u32 pid, tid, uid;
	__u64 time;
	__s64 result;
	__u64 args[6];
};

struct file_facts {
	__u64 inode;
	__u32 device, flags;
	__u16 mode, links;
	__u32 created;
};

struct socket_facts {
	__u16 family, type, protocol, local_port, remote_port;
	__u8 remote[16];
};

/* How to record one system call. The numbers are argument positions. The host sends the whole table. */
struct plan {
	__u8 quota, special;
	__u8 text[2], dir[2];
	__u8 fd, data, length, fixed_length;
	__u8 filter, limit;
	__u16 mask, values[2]; /* recorded only when args[filter] & mask is one of the values */
};

/* A thread that waits, or a timer of a process. */
struct wait_key {
	__u32 task, call, timer;
};

struct wait {
	__u64 began;
	__u32 seconds, interval;
	__u32 skipped; /* control.skipped when it began */
	__u32 pid, uid;
	__u16 call;
	__u8 kind, special, position, is_shortened;
};

struct page_copy {
	__u64 dump, address;
	__u8 bytes[4096];
};

/* Something that the agent must do before the sample takes its next step. */
struct request {
	__u32 kind, pid;
	__u64 value;
};

/* Memory that the agent and the tracer share. */
struct control {
	__u64 pulse, lost;
	__s64 live; /* threads that the run started and that have not exited */
	__s64 room[QUOTAS];
	__u32 agent, root_device, port_device;
	__u32 armed, closing, command, spawn_hidden;
	__u32 trigger_flags, has_waits, dumps;
	__u32 is_dozing; /* The agent no longer looks at the ring by itself, so the next record must wake it. */
	__u32 skipped, skew, uptime_offset; /* in seconds: all that was cut, and what is added to the clocks since boot */
	__u64 network_at;
	__u32 has_spliced, spliced[SPLICED_SLOTS];
	__s64 memory_room, piped_room;
	__s64 began, clock_offset; /* in seconds: the date, and how far it is ahead of the monotonic clock */
	struct plan plans[CALLS];
};
