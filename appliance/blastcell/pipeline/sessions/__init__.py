"""Live sessions: guests that are kept, worked in, paused and forked."""
