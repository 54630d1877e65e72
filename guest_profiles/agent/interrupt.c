/* Stopping a thread that waits in a system call, and making a call in its name. */
#include "agent.h"
#include <sys/ptrace.h>
#include <sys/wait.h>

#define CODE_SEGMENT_32 0x23
#define CALL_INSTRUCTION_BYTES 2
#define BELOW_THE_RED_ZONE 256
#define STOP_TRIES 2000
#define STOP_PAUSE_US 500
#define CALL_STOP (SIGTRAP | 0x80)

/* Why it has stopped, or 0 if it has not. commands_serve lets go of one that stops too late. */
static int wait_for_stop(pid_t tid)
{
	for (int tries = 0; tries < STOP_TRIES; tries++) {
		siginfo_t stop = {};

		if (waitid(P_PID, tid, &stop, WSTOPPED | __WALL | WNOHANG))
			return 0;
		if (stop.si_pid)
			return stop.si_status;
		usleep(STOP_PAUSE_US);
	}
	return 0;
}

/* A signal that came in between is handed back when the thread is let go. */
static int has_stopped(struct thread *thread, int wanted)
{
	int reason = wait_for_stop(thread->tid);

	if (reason != wanted && reason < NSIG)
		thread->signal = reason;
	return reason == wanted;
}

int thread_stop(struct thread *thread, pid_t tid)
{
	*thread = (struct thread){ .tid = tid };
	if (ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD))
		return 0;
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	if (has_stopped(thread, SIGTRAP | PTRACE_EVENT_STOP << 8) && !ptrace(PTRACE_GETREGS, tid, 0, &thread->registers))
		return 1;
	ptrace(PTRACE_DETACH, tid, 0, thread->signal);
	return 0;
}

void thread_release(struct thread *thread)
{
	ptrace(PTRACE_SETREGS, thread->tid, 0, &thread->registers);
	ptrace(PTRACE_DETACH, thread->tid, 0, thread->signal);
}

int thread_is_compat(const struct thread *thread)
{
	return thread->registers.cs == CODE_SEGMENT_32;
}

unsigned long long *call_argument(struct user_regs_struct *call, int position)
{
	unsigned long long *native[] = { &call->rdi, &call->rsi, &call->rdx, &call->r10, &call->r8, &call->r9 };
	unsigned long long *compat[] = { &call->rbx, &call->rcx, &call->rdx, &call->rsi, &call->rdi, &call->rbp };

	return (call->cs == CODE_SEGMENT_32 ? compat : native)[position % 6];
}

uint64_t thread_scratch(const struct thread *thread)
{
	return (thread->registers.rsp - BELOW_THE_RED_ZONE) & ~15ULL;
}

static void swap_scratch(const struct thread *thread, long words[SCRATCH_WORDS])
{
	for (int i = 0; i < SCRATCH_WORDS; i++) {
		uint64_t address = thread_scratch(thread) + i * sizeof(long);
		long before = ptrace(PTRACE_PEEKDATA, thread->tid, address, 0);

		ptrace(PTRACE_POKEDATA, thread->tid, address, words[i]);
		words[i] = before;
	}
}

/* The call is `orig_rax`, and `words` are at thread_scratch while it lasts. Its result is left in `rax`. */
int thread_call(struct thread *thread, struct user_regs_struct *call, long words[SCRATCH_WORDS])
{
	call->rax = call->orig_rax;
	call->orig_rax = -1; /* or the kernel would restart the call that was interrupted */
	call->rip -= CALL_INSTRUCTION_BYTES;
	swap_scratch(thread, words);
	int is_done = !ptrace(PTRACE_SETREGS, thread->tid, 0, call);

	for (int stops = 0; stops < 2 && is_done; stops++)
		is_done = !ptrace(PTRACE_SYSCALL, thread->tid, 0, 0) && has_stopped(thread, CALL_STOP);
	swap_scratch(thread, words);
	return is_done && !ptrace(PTRACE_GETREGS, thread->tid, 0, call);
}
