/* As much of a C library as everywhere.c needs. Debian 12's own for SH4 is miscompiled, and hangs before main. */
#include <stdarg.h>

int main(void);

static long call(long number, long a, long b, long c)
{
	register long r3 __asm__("r3") = number, r4 __asm__("r4") = a, r5 __asm__("r5") = b, r6 __asm__("r6") = c;
	register long r7 __asm__("r7") = 0, r0 __asm__("r0");

	__asm__ volatile("trapa #31" : "=r"(r0) : "r"(r3), "r"(r4), "r"(r5), "r"(r6), "r"(r7) : "memory");
	return r0;
}

unsigned strlen(const char *text) { unsigned n = 0; while (text[n]) n++; return n; }
void *memset(char *to, int byte, unsigned n) { while (n--) to[n] = byte; return to; }
long fopen(const char *path, const char *mode) { return call(5, (long)path, *mode == 'w' ? 01101 : 0, 0666); }
long fread(char *to, unsigned size, unsigned n, long file) { return call(3, file, (long)to, size * n); }
int fputs(const char *text, long file) { return call(4, file, (long)text, strlen(text)); }
int puts(const char *text) { return fputs(text, 1), fputs("\n", 1); }
int fclose(long file) { return call(6, file, 0, 0); }
int fflush(long file) { return 0; }
long stdout;
int remove(const char *path) { return call(10, (long)path, 0, 0); }
unsigned short htons(unsigned short port) { return port << 8 | port >> 8; }
int socket(int family, int type, int protocol) { return call(340, family, type, protocol); }
int connect(int line, void *to, int size) { return call(342, line, (long)to, size); }
long send(int line, char *data, unsigned n, int flags) { return call(4, line, (long)data, n); }
long recv(int line, char *data, unsigned n, int flags) { return call(3, line, (long)data, n); }
void exit(int status) { for (;;) call(252, status, 0, 0); }
void _start(void) { exit(main()); }

unsigned inet_addr(const char *text)
{
	union { unsigned char parts[4]; unsigned whole; } address = { 0 };

	for (unsigned char *part = address.parts; *text; text++)
		*text == '.' ? (void)part++ : (void)(*part = *part * 10 + *text - '0');
	return address.whole;
}

int sprintf(char *to, const char *format, ...)
{
	va_list values;

	for (va_start(values, format); *format; format++)
		if (*format != '%')
			*to++ = *format;
		else if (*++format == 's')
			for (char *text = va_arg(values, char *); *text;)
				*to++ = *text++;
		else
			for (int number = va_arg(values, int), unit = 100; unit; unit /= 10)
				*to++ = '0' + number / unit % 10;
	return *to = 0;
}

int system(const char *command)
{
	const char *argv[] = { "sh", "-c", command, 0 };
	int status, child = call(2, 0, 0, 0);

	if (!child)
		exit(call(11, (long)"/bin/sh", (long)argv, 0));
	call(114, child, (long)&status, 0);
	return status;
}
