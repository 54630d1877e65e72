/*
 * Copying the pages that a process has written, just before it loses them at exit or exec. Nothing can hold a process
 * there for the agent, so this walks its page tables: a dirty page is one that unpacking, or the process, has filled.
 */
#pragma once
#include "emit.h"

#define PRESENT 1
#define DIRTY 0x40
#define HUGE 0x80
#define FRAME 0x000ffffffffff000ULL
#define USER_END (1ULL << 47)

extern const void page_offset_base __ksym;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, MEMORY_RING_BYTES);
} pages SEC(".maps");

struct descent {
	__u64 tables[4], direct_map, address, dump, bytes;
	__u32 level;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct descent);
} descents SEC(".maps");

static __always_inline int copy_page(struct descent *d)
{
	struct page_copy *page = control.memory_room > 0 ? bpf_ringbuf_reserve(&pages, sizeof(*page), 0) : 0;

	if (!page)
		return 0;
	page->dump = d->dump;
	page->address = d->address;
	bpf_probe_read_user(page->bytes, sizeof(page->bytes), (void *)d->address);
	bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
	control.memory_room -= sizeof(*page);
	d->bytes += sizeof(page->bytes);
	return 1;
}

static long next_entry(__u32 index, struct descent **walk)
{
	struct descent *d = *walk;
	__u32 level = d->level & 3, shift = 12 + 9 * level;
	__u64 entry = 0;

	bpf_probe_read_kernel(&entry, sizeof(entry), (__u64 *)d->tables[level] + (d->address >> shift & 511));
	if (entry & PRESENT && level && !(entry & HUGE)) {
		d->level = --level;
		asm volatile("" : "+r"(level));
		d->tables[level & 3] = d->direct_map + (entry & FRAME);
		return 0;
	}
	if (entry & PRESENT && entry & DIRTY) {
		if (!copy_page(d))
			return 1;
		shift = 12;
	}
	d->address = ((d->address >> shift) + 1) << shift;
	for (int finished = 0; finished < 3; finished++)
		if (d->level == finished && !(d->address & ((1ULL << (21 + 9 * finished)) - 1)))
			d->level++;
	return d->address >= USER_END;
}

static __always_inline int dump_memory(struct task_struct *task)
{
	__u32 zero = 0;
	struct descent *d = bpf_map_lookup_elem(&descents, &zero);

	if (!d || !task->mm)
		return 0;
	*d = (struct descent){ .level = 3, .dump = __sync_fetch_and_add(&control.dumps, 1) };
	d->tables[3] = (__u64)BPF_CORE_READ(task, mm, pgd);
	bpf_probe_read_kernel(&d->direct_map, sizeof(d->direct_map), &page_offset_base);
	bpf_loop(1 << 19, next_entry, &d, 0);
	struct scratch *s = begin(task, R_MEMORY, 0);

	if (s) {
		header(s)->args[0] = d->dump;
		header(s)->args[1] = d->bytes;
		header(s)->args[2] = d->address < USER_END;
		send(s, Q_PROCESSES);
	}
	ask_agent(WANT_DRAIN, 0, 0);
	return 0;
}

SEC("fentry/acct_collect")
int BPF_PROG(before_exit, long code, int last_thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct state *state = traced(task);

	return state && state->dump && last_thread ? dump_memory(task) : 0;
}

SEC("fentry/begin_new_exec")
int BPF_PROG(before_exec)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct state *state = traced(task);

	return state && state->dump && state->dump != DUMP_FORK ? dump_memory(task) : 0;
}
