"""From a folder of evidence and the rules to a report. It opens no database."""
