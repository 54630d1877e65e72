/*
 * Lists the windows of Windows programs with their controls, and clicks buttons. wizard.py gives the orders:
 *
 *   list          For each visible window and then each of its visible controls, a line of fields with tabs between
 *                 them: "window" or "control", its handle, style, id, check mark, class and text.
 *   click HANDLE  Clicks a button.
 *
 * An empty line ends each answer.
 */
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <string.h>
#include <windows.h>

#define MAX_TEXT 256
#define PATIENCE_MS 2000

static void print_text(WCHAR *text)
{
	char converted[4 * MAX_TEXT] = "";

	for (WCHAR *letter = text; *letter; letter++)
		if (*letter < L' ')
			*letter = L' ';
	WideCharToMultiByte(CP_UTF8, 0, text, -1, converted, sizeof(converted), NULL, NULL);
	printf("\t%s", converted);
}

static void describe(const char *kind, HWND window)
{
	WCHAR class[MAX_TEXT] = L"", text[MAX_TEXT] = L"";
	DWORD_PTR is_checked = 0;

	GetClassNameW(window, class, MAX_TEXT);
	CharLowerW(class);
	InternalGetWindowText(window, text, MAX_TEXT);
	if (wcsstr(class, L"button") || wcsstr(class, L"checkbox"))
		SendMessageTimeoutW(window, BM_GETCHECK, 0, 0, SMTO_NORMAL, PATIENCE_MS, &is_checked);
	printf("%s\t%lu\t%lu\t%d\t%d", kind, HandleToULong(window), GetWindowLongW(window, GWL_STYLE), GetDlgCtrlID(window),
	       is_checked != 0);
	print_text(class);
	print_text(text);
	putchar('\n');
}

static BOOL CALLBACK list_control(HWND control, LPARAM unused)
{
	if (IsWindowVisible(control))
		describe("control", control);
	return TRUE;
}

static BOOL CALLBACK list_window(HWND window, LPARAM unused)
{
	if (IsWindowVisible(window)) {
		describe("window", window);
		EnumChildWindows(window, list_control, 0);
	}
	return TRUE;
}

int main(void)
{
	char order[MAX_TEXT];
	unsigned long handle;

	GetDesktopWindow(); /* This starts Wine's desktop. */
	_setmode(_fileno(stdout), _O_BINARY);
	while (fgets(order, sizeof(order), stdin)) {
		if (sscanf(order, "click %lu", &handle) == 1)
			PostMessageW(ULongToHandle(handle), BM_CLICK, 0, 0);
		else
			EnumWindows(list_window, 0);
		putchar('\n');
		fflush(stdout);
	}
	return 0;
}
