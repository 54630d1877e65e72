"""What a file says of itself: its headers, manifests, toolchain and strings."""
