"""mcp_steps.py COUNT [ATTACHED]... COMMAND...

Lists the steps of trying an MCP server that is a single file. COUNT says how many files are attached.
"""

import os
import sys

from steps import emit, install_for_node, install_for_python, script_command

count, *words = sys.argv[1:]
install_for_python([path for path in words[: int(count)] if path.endswith(".whl")])
install_for_node(os.getcwd())
emit(phase="sample", argv=script_command("mcp_client.py", *words[int(count) :]), role="starter", check="passes")
