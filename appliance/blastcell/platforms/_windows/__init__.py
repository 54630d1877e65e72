"""Windows programs and scripts, and Wine, which runs some of them."""
