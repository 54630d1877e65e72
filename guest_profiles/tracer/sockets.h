/* Where sockets connect, bind and send, from the kernel's own copy of the address. */
#pragma once
#include "files.h"

#define SOCKADDR_BYTES 112

static __always_inline void add_address(struct scratch *s, struct socket *socket, void *address, __u32 length)
{
	add_socket(s, socket->sk);
	bpf_probe_read_kernel(content(s), SOCKADDR_BYTES, address);
	close_field(s, F_DATA, length < SOCKADDR_BYTES ? length : SOCKADDR_BYTES);
	send(s, Q_NETWORK);
}

/* No wait is cut while an answer may be on its way. */
static __always_inline void note_network_use(struct socket *socket)
{
	__u16 family = socket->sk->__sk_common.skc_family;

	if (control.trigger_flags && (family == AF_INET || family == AF_INET6))
		control.network_at = bpf_ktime_get_ns();
}

#define ON_SOCKET(function, detail) \
	SEC("fentry/security_socket_" #function) \
	int BPF_PROG(on_##function, struct socket *socket, void *address, int length) \
	{ \
		struct scratch *s = begin_detail(detail, 0); \
		if (s) \
			add_address(s, socket, address, length); \
		if (s) \
			note_network_use(socket); \
		return 0; \
	}

ON_SOCKET(connect, D_CONNECT)
ON_SOCKET(bind, D_BIND)

/* One that no recorded call makes: io_uring does. */
SEC("fentry/security_socket_create")
int BPF_PROG(on_create, int family, int type, int protocol, int is_the_kernels)
{
	struct state *state = traced(bpf_get_current_task_btf());

	if (!state || state->recording || is_the_kernels || family == AF_UNIX)
		return 0;
	struct scratch *s = begin_detail(D_SOCKET, family);

	if (s) {
		header(s)->args[3] = type;
		header(s)->args[4] = protocol;
		send(s, Q_NETWORK);
	}
	return 0;
}

/* Datagrams that name their destination. A run of them to one place is recorded once. */
SEC("fentry/security_socket_sendmsg")
int BPF_PROG(on_sendmsg, struct socket *socket, struct msghdr *message)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct state *state = traced(task);
	__u64 words[3] = {};

	if (state)
		note_network_use(socket);
	if (!state || !message->msg_name || message->msg_namelen < 8)
		return 0;
	bpf_probe_read_kernel(words, sizeof(words), message->msg_name);
	__u16 family = words[0];
	__u64 digest = family == AF_INET ? words[0] : words[0] + 31 * words[1] + 961 * words[2];

	if ((family != AF_INET && family != AF_INET6) || digest == state->last_send)
		return 0;
	state->last_send = digest;
	struct scratch *s = begin(task, R_ACCESS, state->call);

	if (s) {
		header(s)->args[0] = A_SEND;
		add_address(s, socket, message->msg_name, message->msg_namelen);
	}
	return 0;
}
