/* The tracer: eBPF programs that run in the guest's kernel. They share maps, so they are one compilation unit. */
#include "calls.h"
#include "endings.h"
#include "files.h"
#include "guard.h"
#include "processes.h"
#include "memory.h"
#include "sockets.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
