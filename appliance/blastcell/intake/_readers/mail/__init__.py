"""Mail, in each form in which it is saved."""
