"""From a job and its inputs to a sealed folder of evidence. It opens no database."""
