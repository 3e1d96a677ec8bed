"""Works out what of the run's files may travel, and puts in the store what a worker lacks."""
