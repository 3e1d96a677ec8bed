"""Terminal, HTML and exports. They read the record and nothing else."""
