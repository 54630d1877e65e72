/* Keeps three addresses under a key of one byte, as bots do, and only prints them. It could connect, and never does. */
#include <stdio.h>
#include <sys/socket.h>

#define H(letter) ((letter) ^ 0x22)

static const char table[] = {
	0, H('c'), H('n'), H('c'), H('.'), H('b'), H('o'), H('t'), H('.'), H('e'), H('x'), H('a'), H('m'), H('p'), H('l'), H('e'), H(0),
	H('1'), H('9'), H('2'), H('.'), H('0'), H('.'), H('2'), H('.'), H('7'), H('7'), H(':'), H('2'), H('3'), H(0),
	H('h'), H('t'), H('t'), H('p'), H(':'), H('/'), H('/'), H('d'), H('l'), H('.'), H('t'), H('e'), H('s'), H('t'), H('/'), H('a'), 0,
};

int main(int count, char **words)
{
	const volatile char *hidden = table;

	for (unsigned at = 1; at < sizeof(table) - 1; at++)
		putchar(H(hidden[at]) ?: '\n');
	return count > 99 ? connect(-1, NULL, !words) : 0;
}
