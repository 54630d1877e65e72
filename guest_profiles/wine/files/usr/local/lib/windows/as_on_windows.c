/*
 * Preloaded into PowerShell and Mono. It lets them use paths as Windows writes them, and turns PowerShell's log of the
 * scripts that it compiles into files, which the agent keeps.
 */
#define _GNU_SOURCE
#include <ctype.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What it starts is a Windows program, or a stand-in that preloads this again. */
__attribute__((constructor)) static void stay_in_this_program(void)
{
	unsetenv("LD_PRELOAD");
}

static int exists(const char *path)
{
	return !syscall(SYS_access, path, F_OK);
}

/* Gives the last name in `path`, which follows `slash`, the case that it has in its folder. */
static void match_case(char *path, char *slash)
{
	DIR *(*list)(const char *) = dlsym(RTLD_NEXT, "opendir");

	*slash = 0;
	DIR *folder = list(path);

	*slash = '/';
	if (!folder)
		return;
	for (struct dirent *entry; (entry = readdir(folder));)
		if (!strcasecmp(entry->d_name, slash + 1))
			strcpy(slash + 1, entry->d_name);
	closedir(folder);
}

static void ignore_case(char *path, char *slash)
{
	while (slash) {
		char *next = strchr(slash + 1, '/');

		if (next)
			*next = 0;
		if (!exists(path))
			match_case(path, slash);
		if (next)
			*next = '/';
		slash = next;
	}
}

/* .NET takes C:\a for a relative path, and puts a folder before it. */
static const char *drive_in(const char *path)
{
	for (const char *at = path; *at; at++)
		if ((at == path || at[-1] == '/') && tolower(at[0]) == 'c' && at[1] == ':' && strchr("\\/", at[2]))
			return at;
	return NULL;
}

static const char *unix_path(const char *path, char *converted)
{
	const char *root = getenv("DRIVE_C");

	if (!path || !root)
		return path;
	const char *drive = drive_in(path);

	if (snprintf(converted, PATH_MAX, "%s%s", drive ? root : "", drive ? drive + 2 : path) >= PATH_MAX)
		return path;
	for (char *at = converted; (at = strchr(at, '\\'));)
		*at = '/';
	if (!strncmp(converted, root, strlen(root)) && !exists(converted))
		ignore_case(converted, strchr(converted + strlen(root), '/'));
	return converted;
}

/* On x86-64 these arguments are all in registers, so one signature serves for every function. */
typedef long (*function)(const void *, const void *, const void *);
#define UNIX(path) unix_path(path, (char[PATH_MAX]){ 0 })
#define WRAP(name, first, second, third)                                     \
	long wrapped_##name(const char *a, const char *b, const char *c) __asm__(#name); \
	long wrapped_##name(const char *a, const char *b, const char *c)     \
	{                                                                    \
		static function real;                                        \
		if (!real)                                                   \
			real = dlsym(RTLD_NEXT, #name);                      \
		return real(first, second, third);                           \
	}
#define OF_A_PATH(name) WRAP(name, UNIX(a), b, c)
#define ANYONE_MAY_RUN_IT ((void *)0777)

OF_A_PATH(access)
OF_A_PATH(chdir)
OF_A_PATH(chmod)
OF_A_PATH(execve)
OF_A_PATH(lstat)
OF_A_PATH(lstat64)
OF_A_PATH(mkdir)
OF_A_PATH(opendir)
OF_A_PATH(rmdir)
OF_A_PATH(stat)
OF_A_PATH(stat64)
OF_A_PATH(unlink)
WRAP(open, UNIX(a), b, ANYONE_MAY_RUN_IT)
WRAP(open64, UNIX(a), b, ANYONE_MAY_RUN_IT)
WRAP(rename, UNIX(a), UNIX(b), c)
WRAP(link, UNIX(a), UNIX(b), c)
WRAP(__xstat64, a, UNIX(b), c)
WRAP(__lxstat64, a, UNIX(b), c)

static void keep_layer(const char *format, va_list arguments)
{
	static int count;
	char *message, path[64];

	if (vasprintf(&message, format, arguments) < 0)
		return;
	if (strstr(message, "Creating Scriptblock text")) {
		snprintf(path, sizeof(path), "/run/script-layers/%d-%d.log", getpid(), __sync_add_and_fetch(&count, 1));
		FILE *layer = fopen(path, "we");

		if (layer) {
			fputs(message, layer);
			fclose(layer);
		}
	}
	free(message);
}

void syslog(int priority, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	keep_layer(format, arguments);
	va_end(arguments);
}

void __syslog_chk(int priority, int flag, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	keep_layer(format, arguments);
	va_end(arguments);
}
