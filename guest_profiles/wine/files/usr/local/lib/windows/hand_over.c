/*
 * A Windows program that has stand_in.py do its work, and waits for that. Built as mscoree.dll, it does the same for
 * every .NET program.
 */
#include <stdlib.h>
#include <windows.h>

#define MAX_WORDS 1024
#define MAX_TEXT 32768

static char *narrow(const WCHAR *text)
{
	int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
	char *converted = malloc(size);

	WideCharToMultiByte(CP_UTF8, 0, text, -1, converted, size, NULL, NULL);
	return converted;
}

static int hand_over(char *name)
{
	static char *words[MAX_WORDS + 1] = { "/usr/local/lib/windows/python", "-ES", "/usr/local/lib/windows/stand_in.py" };
	static WCHAR text[MAX_TEXT];
	LONG (WINAPI *spawn)(char **, int) = (void *)GetProcAddress(GetModuleHandleA("ntdll"), "__wine_unix_spawnvp");
	int count = 3;

	words[count++] = name;
	GetModuleFileNameW(NULL, text, MAX_TEXT);
	words[count++] = narrow(text);
	words[count++] = narrow(GetCommandLineW());
	GetCurrentDirectoryW(MAX_TEXT, text);
	words[count++] = narrow(text);
	for (WCHAR *variable = GetEnvironmentStringsW(); *variable && count < MAX_WORDS; variable += wcslen(variable) + 1)
		words[count++] = narrow(variable);
	return spawn(words, TRUE);
}

int main(void)
{
	return hand_over(NAME);
}

__declspec(dllexport) int WINAPI _CorExeMain(void)
{
	ExitProcess(hand_over(NAME));
}

__declspec(dllexport) BOOL WINAPI _CorDllMain(HINSTANCE library, DWORD reason, void *reserved)
{
	return TRUE;
}
