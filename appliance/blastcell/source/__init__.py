"""Reading source code without running it: what it can do, and under which conditions."""
