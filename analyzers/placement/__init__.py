"""The parts from which `analyzers.locate` finds a finding's place in a build."""
