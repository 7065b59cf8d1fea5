"""What makes the files and the pickles of earlier releases open. Nothing else knows their layouts."""
