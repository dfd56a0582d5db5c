"""What to aim at: findings, the program, and the plan that joins them. Nothing here starts a process."""
