"""Decoding a packet capture into what the sample sent, and to whom."""
