witnesses: [aU, bU, cU, dU]
