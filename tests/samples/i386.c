/* A 32-bit program with no C library: it writes a file, and connects through the old socketcall. */
static int call(int number, long a, long b, long c)
{
	int result;

	__asm__ volatile("int $0x80" : "=a"(result) : "a"(number), "b"(a), "c"(b), "d"(c) : "memory");
	return result;
}

void _start(void)
{
	static const unsigned char address[16] = { 2, 0, 0x11, 0x5c, 192, 0, 2, 32 };
	int fd = call(5, (long)"/tmp/i386", 0101, 0644);

	call(4, fd, (long)"marker\n", 7);
	call(6, fd, 0, 0);
	call(10, (long)"/tmp/absent", 0, 0);
	long socket[] = { 2, 1, 0 };
	long connect[] = { call(102, 1, (long)socket, 0), (long)address, 16 };

	call(1, call(102, 3, (long)connect, 0) ? 1 : 0, 0, 0);
}
