return Promise.all(args.map(experiment => flow.experiment({ ...experiment, timeoutMs: 20_000 })))
