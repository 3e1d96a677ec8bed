"""What the file tools are made of. All of it blocks, and so runs in a thread or a helper process."""
