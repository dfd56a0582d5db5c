executions: 300000
witnesses: [aU, bU, cU, dU]
