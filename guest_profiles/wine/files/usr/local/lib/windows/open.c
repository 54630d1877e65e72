/*
 * open.exe wait|go TARGET [ARGUMENTS [SHORTCUT]]: starts something as a double click would. The arguments reach it as
 * they were written, which Wine's start.exe does not manage.
 */
#include <windows.h>
#include <shlwapi.h>

#define MAX_TEXT 32768

int wmain(int count, WCHAR **words)
{
	static WCHAR target[MAX_TEXT], arguments[MAX_TEXT];
	SHELLEXECUTEINFOW order = { sizeof(order), SEE_MASK_NOCLOSEPROCESS | SEE_MASK_FLAG_NO_UI | SEE_MASK_NO_CONSOLE };
	DWORD status = 0;

	if (count < 3)
		return ERROR_BAD_ARGUMENTS;
	ExpandEnvironmentStringsW(words[2], target, MAX_TEXT);
	ExpandEnvironmentStringsW(count > 3 ? words[3] : L"", arguments, MAX_TEXT);
	/* Windows looks for a target that has moved, so lures need not say where theirs really is. */
	order.lpFile = PathIsURLW(target) || PathFileExistsW(target) ? target : PathFindFileNameW(target);
	order.lpParameters = arguments;
	order.nShow = SW_SHOWNORMAL;
	if (!ShellExecuteExW(&order))
		return GetLastError();
	if (order.hProcess && !wcscmp(words[1], L"wait")) {
		WaitForSingleObject(order.hProcess, INFINITE);
		GetExitCodeProcess(order.hProcess, &status);
	}
	return status;
}
