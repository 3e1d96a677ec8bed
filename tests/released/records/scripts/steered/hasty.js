await Promise.race([flow.exec('sleep 60', { label: 'abandoned' }), flow.glob('*.txt')])
