"""Following values through a program, from constants and secrets to the calls that act on them."""
