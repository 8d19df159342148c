"""Word, Excel, PowerPoint and OpenDocument files. Runs in the child process."""
