/* Loading the tracer, and forwarding its ring buffer to the host in bulk, undecoded. */
#include "agent.h"
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#define PAGE 4096
#define MAX_PROGRAMS 64

/* The program for each letter that the host puts before a place to probe. */
static const char *const probes[128] = {
	['c'] = "error_if_called", ['r'] = "error_if_zero", ['u'] = "looks_up_a_user", ['f'] = "has_found_the_user",
};

asm(".section .rodata\n.balign 8\ntracer_start:\n.incbin \"tracer.bpf.o\"\ntracer_end:\n.text");
extern const char tracer_start[], tracer_end[];

struct ring {
	uint64_t *consumer, *producer, size;
	char *data; /* mapped twice in a row, so a record never wraps */
};

volatile struct control *control;
int request_fd;
static struct bpf_object *tracer;
static struct bpf_link *links[MAX_PROGRAMS];
static int link_count;
static struct ring events, pages, requests;

static void *map(const char *name, size_t size, int protection, off_t offset)
{
	void *memory = mmap(NULL, size, protection, MAP_SHARED, bpf_object__find_map_fd_by_name(tracer, name), offset);

	if (memory == MAP_FAILED)
		die(name);
	return memory;
}

static struct ring map_ring(const char *name, uint64_t size)
{
	char *producer = map(name, PAGE + 2 * size, PROT_READ, PAGE);

	return (struct ring){ map(name, PAGE, PROT_READ | PROT_WRITE, 0), (uint64_t *)producer, size, producer + PAGE };
}

static uint32_t kernel_device(dev_t device)
{
	return major(device) << 20 | minor(device);
}

void tracing_load(void)
{
	struct bpf_program *program;
	struct stat root, device;

	tracer = bpf_object__open_mem(tracer_start, tracer_end - tracer_start, NULL);
	if (!tracer || bpf_object__load(tracer))
		die("load the tracer");
	control = map(".bss", sizeof(*control), PROT_READ | PROT_WRITE, 0);
	events = map_ring("events", RING_BYTES);
	pages = map_ring("pages", MEMORY_RING_BYTES);
	requests = map_ring("requests", REQUEST_RING_BYTES);
	request_fd = bpf_object__find_map_fd_by_name(tracer, "requests");
	waits_fd = bpf_object__find_map_fd_by_name(tracer, "waits");
	if (stat("/", &root) || fstat(port, &device))
		die("stat");
	control->agent = getpid();
	control->root_device = kernel_device(root.st_dev);
	control->port_device = kernel_device(device.st_rdev);
	bpf_object__for_each_program(program, tracer) {
		if (bpf_program__type(program) == BPF_PROG_TYPE_KPROBE)
			continue; /* the probes, which wait for the host to name their places */
		if (link_count == MAX_PROGRAMS || !(links[link_count++] = bpf_program__attach(program)))
			die(bpf_program__name(program));
	}
}

/* For measuring what tracing costs. */
void tracing_detach(void)
{
	while (link_count)
		bpf_link__destroy(links[--link_count]);
}

/* `place` is PATH:FUNCTION. A guest need not have that interpreter, nor the interpreter that function. */
static void attach_probe(const char *place, int letter)
{
	char *path = strdup(place), *function = strchr(path, ':');
	struct bpf_program *program = bpf_object__find_program_by_name(tracer, probes[letter]);

	*function++ = 0;
	LIBBPF_OPTS(bpf_uprobe_opts, options, .func_name = function, .retprobe = letter == 'r' || letter == 'f');
	if (link_count < MAX_PROGRAMS && (links[link_count] = bpf_program__attach_uprobe_opts(program, -1, path, 0, &options)))
		link_count++;
	free(path);
}

/* The payload is the table of plans, then patterns of programs and places for probes, each after a letter for its kind. */
int tracing_configure(char *payload, size_t length)
{
	int programs = bpf_object__find_map_fd_by_name(tracer, "programs");

	if (length < sizeof(control->plans))
		return EINVAL;
	memcpy((void *)control->plans, payload, sizeof(control->plans));
	for (char *pattern = payload + sizeof(control->plans); pattern < payload + length; pattern += strlen(pattern) + 1) {
		glob_t found = {};
		struct stat file;

		if (probes[*pattern & 127]) {
			attach_probe(pattern + 1, *pattern);
			continue;
		}
		glob(pattern + 1, 0, NULL, &found);
		for (size_t i = 0; i < found.gl_pathc; i++)
			if (!stat(found.gl_pathv[i], &file) && bpf_map_update_elem(programs, &file.st_ino, pattern, BPF_ANY))
				return errno;
		globfree(&found);
	}
	return 0;
}

/* The size of the finished record at `position`, with its header and padding; 0 if there is none yet. */
static uint64_t record_size(struct ring *ring, uint64_t position)
{
	if (position >= __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE))
		return 0;
	uint32_t length = __atomic_load_n((uint32_t *)(ring->data + (position & (ring->size - 1))), __ATOMIC_ACQUIRE);

	return length & BPF_RINGBUF_BUSY_BIT ? 0 : (length + BPF_RINGBUF_HDR_SZ + 7) & ~7u;
}

static void drain(struct ring *ring, uint32_t type)
{
	/* Stop at what is there now: a busy sample must not keep the agent from its other work. */
	uint64_t stop = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);

	while (*ring->consumer < stop) {
		uint64_t start = *ring->consumer, length = 0, size;

		while ((size = record_size(ring, start + length)) && length + size <= MAX_PAYLOAD)
			length += size;
		if (!length)
			return;
		send_frame(type, 0, ring->data + (start & (ring->size - 1)), length);
		__atomic_store_n(ring->consumer, start + length, __ATOMIC_RELEASE);
	}
}

void tracing_drain(void)
{
	drain(&events, EVENTS);
	drain(&pages, MEMORY);
}

/* How many bytes of records there have ever been. */
uint64_t tracing_recorded(void)
{
	return __atomic_load_n(events.producer, __ATOMIC_SEQ_CST);
}

/* A record of the agent's own, in its place among the tracer's. */
void tracing_send(const struct record *record)
{
	struct {
		uint32_t length, unused;
		struct record record;
	} framed = { sizeof(*record), 0, *record };

	tracing_drain();
	send_frame(EVENTS, 0, &framed, sizeof(framed));
}

int tracing_next_request(struct request *request)
{
	uint64_t start = *requests.consumer, size = record_size(&requests, start);

	if (!size)
		return 0;
	memcpy(request, requests.data + (start & (requests.size - 1)) + BPF_RINGBUF_HDR_SZ, sizeof(*request));
	__atomic_store_n(requests.consumer, start + size, __ATOMIC_RELEASE);
	return 1;
}
